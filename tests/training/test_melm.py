import json
import math
import re

import pytest
import torch
import transformers

from surespan import Example, InputError
from surespan.artifacts.locate import locate
from surespan.corpus import Corpus, read_corpus
from surespan.training.augment import new_examples
from surespan.training.augment.language_model import LanguageModel
from surespan.training.augment.perplexity import PerplexityScorer
from surespan.training.config import AugmentConfig
from tests.support import DEV, spans, tiny
from tests.support.nested import JAPANESE, NESTED, frame, marked, mentions

EXAMPLES = read_corpus(DEV).examples[:24]


def language_model(folder, architecture="bert"):
    kind = transformers.AutoModelForMaskedLM
    return str(tiny.save_checkpoint(folder, architecture, tags=None, kind_of=kind))


@pytest.fixture(scope="module")
def masked_lm(tmp_path_factory):
    return language_model(tmp_path_factory.mktemp("mlm"))


def grow(examples, model, **settings):
    config = AugmentConfig(augment="melm", melm_model=model, **{"melm_epochs": 1, **settings})
    return new_examples(Corpus("data", examples), config)


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "roberta", "deberta-v3"])
def test_only_entity_words_change_and_the_size_is_met(tmp_path, architecture):
    long = marked("to " * 200 + "[LOC Lisbon]")
    sources = [*EXAMPLES, *NESTED, *JAPANESE, long]
    examples = [Example(e.text, e.entities, str(index)) for index, e in enumerate(sources)]
    new = grow(examples, language_model(tmp_path, architecture), augment_size=3)
    assert len(new) == 2 * len(examples)
    for example in new:
        source = sources[int(example.document)]
        assert frame(example) == frame(source)
        assert mentions(example) != mentions(source)
        for (text, label), (old, old_label) in zip(
            mentions(example), mentions(source), strict=True
        ):
            assert (text.count(" "), label) == (old.count(" "), old_label)
            assert not re.search(r"[#\[▁Ġ\ufffd]", text)
    used = {sources[int(example.document)] for example in new}
    assert long in used
    # Byte-level pieces of so small a vocabulary spell few whole Japanese characters.
    assert architecture == "roberta" or used & set(JAPANESE)


def test_the_seed_decides_the_result(masked_lm):
    first, again, other = (grow(EXAMPLES, masked_lm, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_fine_tuning_teaches_it_to_write_entities_of_the_markers_label(masked_lm):
    names = {"PER": ["A", "B", "C", "D", "E", "F"], "LOC": ["M", "N", "O", "P", "R", "S"]}
    examples = [marked(f"to [{label} {name}]") for label in names for name in names[label]] * 4

    def fitting(**training):
        found = [
            m for e in grow(examples, masked_lm, augment_size=3, **training) for m in mentions(e)
        ]
        return sum(text in names[label] for text, label in found) / len(found)

    assert fitting(melm_epochs=25, melm_lr=3e-3) > 0.95
    assert fitting(melm_lr=1e-9) < 0.2


def test_a_fill_is_never_the_best_guess_nor_below_the_fifth(masked_lm, monkeypatch):
    ranked = [LanguageModel(locate(masked_lm), "cpu").tokenizer.pieces(c)[0] for c in "ABCDEFG"]

    def guesses(_model, _rows, masked, count):
        return (ranked[:count] for positions in masked for _ in positions)

    monkeypatch.setattr(LanguageModel, "best_guesses", guesses)
    new = grow([marked("[PER M]")], masked_lm, augment_size=60)
    assert {example.text for example in new} == set("BCDE")


def test_a_character_reference_is_read_as_the_character_that_it_stands_for(masked_lm):
    new = grow([marked("[ORG A &amp; B]")], masked_lm, augment_size=9)
    assert [example.text.split()[1] for example in new] == ["&amp;"] * 8


def test_a_marker_starts_as_the_embedding_of_its_name(masked_lm):
    model = LanguageModel(locate(masked_lm), "cpu")
    marker = model.add_markers({"key": "company"})["key"]
    table = model._model.get_input_embeddings().weight
    torch.testing.assert_close(
        table[marker], table[list(model.tokenizer.pieces("company"))].mean(0)
    )


def test_the_filter_keeps_what_a_tagger_labels_alike(masked_lm, run, on_pytorch):
    def agrees(examples):
        found = spans(on_pytorch.extract([example.text for example in examples]))
        return [tuple(a) == b.entities for a, b in zip(found, examples, strict=True)]

    names = ("Lisbon", "Oslo", "Paris", "Tokyo", "Kenya", "Berlin")
    examples = [marked(f"We flew to [LOC {name}].") for name in names] * 4
    training = {"melm_epochs": 5, "melm_lr": 3e-3, "augment_size": 3}
    assert agrees(grow(examples, masked_lm, melm_filter=str(run), **training)) == [True] * 48
    assert not all(agrees(grow(examples, masked_lm, **training)))
    with pytest.raises(InputError, match=r"gave 0 usable examples .* a better melm_filter"):
        grow(
            [marked("[PER M] [LOC A] [PER M] [ORG A] [MISC M]")] * 2,
            masked_lm,
            melm_filter=str(run),
        )


def test_training_uses_its_own_encoder_where_that_can_fill_masks(train_small, masked_lm, encoder):
    plain = train_small(model=masked_lm)
    grown = train_small(model=masked_lm, augment="melm", melm_epochs=1)
    assert grown.weights_sha256 != plain.weights_sha256
    with pytest.raises(InputError, match=r"is not a masked language model: .* Set melm_model"):
        train_small(model=masked_lm, augment="melm", melm_model=str(encoder))


@pytest.fixture(scope="module")
def causal_lm(tmp_path_factory):
    return tiny.save_causal_lm(tmp_path_factory.mktemp("gpt"))


def test_perplexity_is_that_of_the_models_own_loss(causal_lm):
    model = transformers.AutoModelForCausalLM.from_pretrained(causal_lm)
    tokenizer = transformers.AutoTokenizer.from_pretrained(causal_lm)
    texts = ["We flew to Lisbon.", "Maria Keller joined Siemens in May.", "to " * 40]
    *rows, long = (tokenizer(text, add_special_tokens=False).input_ids for text in texts)
    rows = [torch.tensor([row]) for row in (*rows, long[:32], long[31:])]
    total = sum(model(row, labels=row).loss.item() * (row.shape[1] - 1) for row in rows)
    expected = math.exp(total / sum(row.shape[1] - 1 for row in rows))
    assert PerplexityScorer(locate(causal_lm))([*texts, ""]) == pytest.approx(expected, rel=1e-4)


def test_the_command_scores_both_kinds_of_text(cli, causal_lm, encoder, tmp_path):
    command = ["augment", DEV, "--method", "lwtr", "--out", tmp_path / "more.jsonl", "--json"]
    assert "not a causal language model" in cli(*command, "--perplexity-model", encoder).err
    result = json.loads(cli(*command, "--perplexity-model", causal_lm).out)
    assert 1 < result["new_perplexity"] != result["original_perplexity"] > 1
