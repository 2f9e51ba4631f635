import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surespan import Example, InputError, Span
from surespan.corpus import Corpus, read_corpus
from surespan.training.augment import new_examples
from surespan.training.augment.edits import Edit, apply_edits
from surespan.training.augment.wordnet import WordNet
from surespan.training.config import AugmentConfig
from tests.support import DEV
from tests.support.nested import JAPANESE, NESTED, frame, marked, mentions
from tests.support.texts import awkward_texts

EXAMPLES = read_corpus(DEV).examples[:40]
SYNSETS = [["year", "twelve months"], ["joined", "entered"], ["Bank", "lender"], ["Maria", "Mia"]]
SYNSETS += [
    ["大学", "大学校"],
    ["京都", "平安京"],
    ["行く", "向かう"],
    ["the", "ye"],
    ["学", "習い"],
]


@pytest.fixture(scope="module")
def synonyms(tmp_path_factory):
    lines = [f"{i}-n\tx:lemma\t{word}" for i, words in enumerate(SYNSETS) for word in words]
    path = tmp_path_factory.mktemp("wordnet") / "wn.tab"
    path.write_text("\n".join(["# Test\tx", "1-n\tx:def\t0\ta gloss", *lines]), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def wordnet():
    try:
        return WordNet.find()
    except InputError:
        pytest.skip("WordNet is not installed (apt-get install wordnet-base)")


def grow(examples, method, synonyms=None, *, rate=0.5, size=2, seed=0):
    wordnet = synonyms if "sr" in method else None
    config = AugmentConfig(
        augment=method, augment_rate=rate, augment_size=size, seed=seed, wordnet=wordnet
    )
    return new_examples(Corpus("data", list(examples)), config)


def numbered(examples):
    """So that a new example, which keeps its document, can be traced to its source."""
    return [Example(e.text, e.entities, str(index)) for index, e in enumerate(examples)]


@pytest.mark.parametrize("method", ["mr", "lwtr", "sr", "mr,lwtr,sr"])
@settings(max_examples=15)
@given(
    st.sampled_from([EXAMPLES, NESTED, JAPANESE]),
    st.floats(0.01, 1),
    st.floats(1, 4),
    st.integers(0, 99),
)
def test_the_size_is_met_with_valid_new_examples(synonyms, method, examples, rate, size, seed):
    new = grow(numbered(examples), method, synonyms, rate=rate, size=size, seed=seed)
    assert abs(len(examples) + len(new) - size * len(examples)) <= 0.51
    for example in new:
        source = examples[int(example.document)]
        assert example.text != source.text
        assert all(0 <= span.start < span.end <= len(example.text) for span in example.entities)
        assert all(text == text.strip() for text, _ in mentions(example))
        if method == "mr":
            assert frame(example) == frame(source)
            assert set(mentions(example)) <= {m for old in examples for m in mentions(old)}
        elif "mr" not in method:
            assert Counter(s.label for s in example.entities) == Counter(
                s.label for s in source.entities
            )


@given(st.lists(st.tuples(awkward_texts, awkward_texts, st.booleans()), max_size=5), st.data())
def test_a_span_holds_the_same_parts_after_any_edits(parts, data):
    parts = [(old, new or "x", changes) for old, new, changes in parts if old]
    before = [old for old, _, _ in parts]
    after = [new if changes else old for old, new, changes in parts]
    ranges = [(a, b) for b in range(len(parts) + 1) for a in range(b)]
    chosen = data.draw(st.sets(st.sampled_from(ranges))) if ranges else set()

    def example(texts):
        spans = (Span(len("".join(texts[:a])), len("".join(texts[:b])), "X") for a, b in chosen)
        return Example("".join(texts), tuple(sorted(spans)))

    edits = [
        Edit(len("".join(before[:i])), len("".join(before[: i + 1])), after[i])
        for i, part in enumerate(parts)
        if part[2]
    ]
    assert apply_edits(example(before), edits) == example(after)


@pytest.mark.parametrize("method", ["mr", "lwtr", "sr"])
def test_the_seed_decides_the_result(method, synonyms):
    first, again, other = (grow(NESTED, method, synonyms, size=4, seed=s) for s in (1, 1, 2))
    assert first == again != other


def test_the_rate_is_the_share_of_mentions_that_change():
    names = [f"N{index}" for index in range(40)]
    example = marked(" ".join(f"[PER {name}]" for name in names))
    new = grow([example], "mr", rate=0.3, size=100)
    changed = [a != b for e in new for a, b in zip(e.text.split(), names, strict=True)]
    assert sum(changed) / len(changed) == pytest.approx(0.3, abs=0.03)


def test_nested_entities_move_with_their_mention_and_crossing_ones_stay():
    examples = [marked("[ORG [LOC 東京]大学]へ"), marked("At [ORG Acme].")]
    crossed = Example("a b c", (Span(0, 3, "ORG"), Span(2, 5, "ORG")))
    assert set(grow([*examples, crossed], "mr")) == {
        marked("[ORG Acme]へ"),
        marked("At [ORG [LOC 東京]大学]."),
    }


def test_no_new_entity_runs_into_the_next_word():
    examples = [marked("[LOC 東京]Tower"), marked("In [LOC Paris]")]
    assert set(grow(examples, "mr", size=5)) == {marked("In [LOC 東京]")}


def test_lwtr_keeps_tags_stop_words_and_punctuation_and_draws_by_frequency():
    examples = [marked("The [PER Ann Lee] can't run.")] * 3 + [
        marked("The [PER Bo Kim] can't sit.")
    ]
    new = grow(examples, "lwtr", rate=1, size=100)
    slots = [Counter(words) for words in zip(*(e.text.split() for e in new), strict=True)]
    assert list(map(sorted, slots)) == [
        ["The"],
        ["Ann", "Bo"],
        ["Kim", "Lee"],
        ["can't"],
        ["run.", "sit."],
    ]
    assert slots[1]["Ann"] > 1.5 * slots[1]["Bo"]
    assert {mentions(e)[0][0] for e in new} == {"Ann Lee", "Ann Kim", "Bo Lee", "Bo Kim"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("It is a year.joined", "It is a twelve months.entered"),
        ("A year&nbsp;joined a Bank", "A year&nbsp;joined a Lender"),
    ],
)
def test_words_are_cut_by_the_newest_rule_and_character_references_stay(synonyms, source, expected):
    assert grow([marked(source)], "sr", synonyms, rate=1) == [marked(expected)]


def test_lwtr_leaves_character_references_whole():
    examples = [marked("[ORG AT&amp;T] rose &#8364; again"), marked("[ORG Acme Corp] fell sharply")]
    new = grow(examples, "lwtr", rate=1, size=30)
    assert {example.text for example in new if "&" in example.text} == {
        f"AT&amp;T {verb} &#8364; again" for verb in ("fell", "sharply")
    }


def test_lwtr_in_unspaced_text_keeps_the_particles():
    examples = [marked("[LOC 東京]へ出発する。"), marked("[LOC 大阪]へ到着する。")]
    expected = {marked(f"[LOC {a}]へ{b}する。") for a in ("東京", "大阪") for b in ("出発", "到着")}
    assert set(grow(examples, "lwtr", rate=1, size=30)) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("The [ORG Bank] [DATE year] ends", "The [ORG Lender] [DATE twelve months] ends"),
        ("[ORG [LOC 京都]大学]に行く。", "[ORG [LOC 平安京]大学校]に向かう。"),
    ],
)
def test_sr_stretches_spans_over_synonyms_of_any_length(synonyms, source, expected):
    assert grow([marked(source)], "sr", synonyms, rate=1) == [marked(expected)]


def test_the_real_wordnet(wordnet):
    assert {"automobile", "railway car"} <= set(wordnet.synonyms("Cars"))
    assert "purchase" in wordnet.synonyms("bought")
    assert wordnet.synonyms("galore") == ["abounding"]
    assert not {"car", "cars"} & set(wordnet.synonyms("cars"))
    assert wordnet.synonyms("surespan") == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("other.txt", "", "sr needs WordNet, which is not in .* apt-get install wordnet-base"),
        ("data.noun", "no synset", "data.noun, line 1: 'no synset' is not a WordNet synset"),
        ("wn.tab", "one column", "has no line of synset"),
    ],
)
def test_a_missing_or_wrong_wordnet_says_how_to_get_one(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        WordNet.find(tmp_path / name if name == "wn.tab" else tmp_path)


@pytest.mark.parametrize("method", ["mr", "lwtr", "sr"])
def test_nothing_to_replace_is_an_error(method, synonyms):
    with pytest.raises(InputError, match=f"{method} finds nothing to replace in data: it needs"):
        grow([marked("[LOC Rio]")] * 2, method, synonyms)


def test_the_command_writes_the_originals_and_then_the_new_ones(cli, tmp_path, wordnet):
    out, old = tmp_path / "more.jsonl", read_corpus(DEV).examples
    done = cli("augment", DEV, "--method", "sr", "--size", 3, "--out", out, "--json")
    assert json.loads(done.out)["new"] == 2 * len(old)
    written = read_corpus(out).examples
    assert (written[: len(old)], len(written)) == (old, 3 * len(old))
    assert "is the input file" in cli("augment", out, "--method", "mr", "--out", out).err


def test_training_augments_the_train_data_alone(train_small, small, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "surespan.training.trainer.new_examples", lambda corpus, *_, **__: seen.append(corpus) or []
    )
    manifest = train_small(augment="mr", train=DEV)
    assert [corpus.examples for corpus in seen] == [read_corpus(DEV).examples]
    assert manifest.data["dev"].sha256 == read_corpus(small["dev"]).sha256()


def test_the_case_augmenter_changes_nothing_but_case_and_keeps_the_spans():
    source = Example("Die Straße in Gießen ist neu", (Span(4, 10, "LOC"), Span(14, 20, "LOC")))
    new = grow([source], "case", size=30)
    assert {(e.text, *(e.text[s.start : s.end] for s in e.entities)) for e in new} == {
        ("die straße in gießen ist neu", "straße", "gießen"),
        ("DIE STRASSE IN GIESSEN IST NEU", "STRASSE", "GIESSEN"),
    }
    with pytest.raises(InputError, match="a script that has capitals"):
        grow([Example("東京", (Span(0, 2, "LOC"),))], "case")
