import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from surespan import Extractor, InputError
from surespan.artifacts.locate import locate
from surespan.backends import pytorch
from surespan.backends.japanese import segmenter_of
from surespan.corpus import write_corpus
from surespan.text.encoder import Encoder
from surespan.text.pieces import PieceTokenizer
from surespan.text.windows import WindowShape
from tests.support import edit_json, tiny
from tests.support.nested import JAPANESE, marked
from tests.support.server import serving
from tests.support.texts import awkward_texts

CORPUS = [
    *JAPANESE,
    marked("[ORG ガンバ大阪]は[LOC パリ]に行く。"),
    marked("[ORG IBM]の[PER ボブ]。"),
]
WORDS = [
    "東京",
    "京都",
    "大学",
    "山田",
    "太郎",
    "大阪",
    "行く",
    "いる",
    "パリ",
    "ボブ",
    "ガン",
    "##バ",
    "IBM",
    "ibm",
    "株式",
    "会社",
    "令和",
]
SAMPLES = ["山田太郎は京都の大学にいる。", "ｶﾞﾝﾊﾞ大阪はﾊﾟﾘに行く", "ＩＢＭの㍿、龘は東京都。"]


def mecab_checkpoint(folder, **options):
    """A tiny BERT with the tokenizer class of Tohoku University's."""
    tiny.save_checkpoint(folder, tags=None)
    (folder / "tokenizer.json").unlink()
    letters = sorted(set("".join([*(example.text for example in CORPUS), *WORDS])) - {"#"})
    pieces = dict.fromkeys([*tiny.SPECIAL, *letters, *(f"##{c}" for c in letters), *WORDS])
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n", encoding="utf-8")
    tokenizer = transformers.BertJapaneseTokenizer(
        str(folder / "vocab.txt"), word_tokenizer_type="mecab", **options
    )
    tokenizer.save_pretrained(folder)
    return folder


def encoder_of(folder):
    location = locate(folder)
    stored = pytorch.with_offsets(pytorch.load_tokenizer(location)).to_str()
    return Encoder(
        tokenizer=PieceTokenizer(stored, segmenter_of(location)),
        sentence_rule="prose/1",
        word_rule="fine/1",
        window=WindowShape.of_size(128),
    )


@pytest.fixture(scope="module")
def tohoku(tmp_path_factory):
    return mecab_checkpoint(tmp_path_factory.mktemp("tohoku"))


@pytest.fixture(scope="module")
def japanese(tohoku):
    return encoder_of(tohoku)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_lower_case": True},
        {"subword_tokenizer_type": "character"},
        {"mecab_kwargs": {"mecab_dic": "ipadic"}},
    ],
    ids=str,
)
def test_the_pieces_are_those_of_the_original_tokenizer(tmp_path, options):
    original = transformers.AutoTokenizer.from_pretrained(mecab_checkpoint(tmp_path, **options))
    encoder = encoder_of(tmp_path)
    for text in SAMPLES:
        assert encoder.encode(text)[0].windows[0].pieces == original(text).input_ids


def test_words_lie_in_the_original_text_whatever_nfkc_does_to_it(japanese):
    text = "ｶﾞﾝﾊﾞ大阪の㍿ＩＢＭは" + unicodedata.normalize("NFD", "パリ\u200bに")
    [sentence] = japanese.encode(text)
    words = [text[start:end] for start, end in sentence.words]
    assert words == ["ｶﾞﾝ", "ﾊﾞ", "大阪", "の", "㍿", "ＩＢＭ", "は", "ハ\u309aリ", "に"]


@given(awkward_texts | st.text("ｶﾞﾟｰ東京㌔゛゙ヿゟ々〆あ\u200d\ufe00 ", max_size=20))
def test_any_text_has_ordered_words_with_no_space_at_an_edge(japanese, text):
    words = [word for sentence in japanese.encode(text) for word in sentence.words]
    assert [edge for word in words for edge in word] == sorted(e for word in words for e in word)
    assert all(text[start:end].strip() == text[start:end] != "" for start, end in words)


def test_threads_and_a_huge_run_get_whole_answers(japanese):
    texts = [*SAMPLES, "ア" * 5000] * 8
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(japanese.encode, texts))
    assert found == [japanese.encode(text) for text in texts]
    assert found[-1][0].words[-1][1] == 5000


def test_it_trains_exports_and_serves_exact_offsets(train_small, tohoku, cli, tmp_path):
    write_corpus(CORPUS, data := tmp_path / "ja.jsonl")
    train_small(model=str(tohoku), train=data, dev=data, epochs=30, patience=30)
    run, bundle = tmp_path / "run", tmp_path / "bundle"
    assert transformers.AutoTokenizer.from_pretrained(run).tokenize("東京都") == ["東京", "都"]
    assert cli("export", run, "--data", data, "--out", bundle, "--precision", "fp32").code == 0
    with serving([sys.executable, "-m", "surespan", "serve", bundle], cwd=tmp_path) as client:
        reply = client.post("/extract", json={"texts": ["ｶﾞﾝﾊﾞ大阪はﾊﾟﾘに行く。", "ＩＢＭのﾎﾞﾌﾞ。"]})
    found = [
        [(e["text"], e["start"], e["end"]) for e in r["entities"]] for r in reply.json()["results"]
    ]
    assert found == [[("ｶﾞﾝﾊﾞ大阪", 0, 7), ("ﾊﾟﾘ", 8, 11)], [("ＩＢＭ", 0, 3), ("ﾎﾞﾌﾞ", 4, 8)]]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("surespan.extras.find_spec", lambda name: name != "fugashi" or None)
        with pytest.raises(InputError, match=r"MeCab tokenizer needs fugashi.*\[ja\] extra"):
            Extractor.load(bundle)


def test_a_multilingual_tokenizer_learns_from_character_spans(train_small, tmp_path):
    write_corpus(JAPANESE, data := tmp_path / "ja.jsonl")
    manifest = train_small(train=data, dev=data, epochs=30, patience=30)
    assert (manifest.training.best.dev_f1, manifest.segmenter) == (1, None)


@pytest.mark.parametrize(
    "change", [{"word_tokenizer_type": "sudachi"}, {"mecab_kwargs": {"mecab_option": "-u my.dic"}}]
)
def test_other_segmenters_are_refused_by_name(train_small, tohoku, copy, change):
    edit_json((other := copy(tohoku)) / "tokenizer_config.json", lambda c: c.update(change))
    with pytest.raises(InputError, match=r"cuts words with (sudachi|mecab .*my\.dic)"):
        train_small(model=str(other))
