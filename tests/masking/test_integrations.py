import pickle
import shutil
import subprocess
import sys

import pytest
import spacy
from presidio_analyzer import AnalyzerEngine, RecognizerRegistry
from presidio_analyzer.nlp_engine import NoOpNlpEngine
from presidio_analyzer.recognizer_registry import RecognizerRegistryProvider
from presidio_anonymizer import AnonymizerEngine

from surespan import Extractor, InputError
from surespan.corpus import read_corpus
from surespan.integrations.presidio import SurespanRecognizer
from tests.support import DEV, mode

TEXTS = read_corpus(DEV).texts[:30]
TICKETS = {"patterns": [{"label": "TICKET", "regex": r"TCK\d+"}]}


def described(doc):
    return [(span.start_char, span.end_char, span.label_, span._.confidence) for span in doc.ents]


def pipeline(model, **config):
    nlp = spacy.blank("en")
    nlp.add_pipe("surespan", config={"model": str(model), **config})
    return nlp


def test_spacy_gets_the_same_entities_in_batches(bundle, on_onnx, monkeypatch):
    nlp, calls, extract = pipeline(bundle), [], Extractor.extract
    expected = on_onnx.extract(TEXTS)
    monkeypatch.setattr(Extractor, "extract", lambda *a, **k: calls.append(a) or extract(*a, **k))
    docs = list(nlp.pipe([*TEXTS, ""], batch_size=16))
    assert len(calls) == 2
    fitting = 0
    for doc, entities in zip(docs, [*expected, []], strict=True):
        assert [(e["start"], e["end"]) for e in doc._.surespan] == [
            (e.start, e.end) for e in entities
        ]
        if all(doc.char_span(e.start, e.end) for e in entities):
            fitting += 1
            assert described(doc) == [
                pytest.approx((e.start, e.end, e.label, e.confidence), abs=1e-4) for e in entities
            ]
    assert fitting > 20


def test_spacy_keeps_spans_that_cut_its_tokens(bundle, rules_file):
    doc = pipeline(bundle, rules=str(rules_file(**TICKETS)), labels=["TICKET"])(
        "see xTCK1xTCK2 now"
    )
    assert [span.text for span in doc.ents] == ["xTCK1xTCK2"]
    assert len(doc.spans["surespan"]) == 2
    assert [entity["text"] for entity in doc._.surespan] == ["TCK1", "TCK2"]


def test_spacy_leaves_blocked_tokens_blocked(bundle, rules_file):
    nlp = pipeline(bundle, rules=str(rules_file(**TICKETS)), labels=["TICKET"])
    doc = nlp.make_doc("TCK1 and TCK2 or TCK3")
    doc.set_ents([], blocked=[doc[0:2]], default="unmodified")
    doc = nlp(doc)
    assert [span.text for span in doc.ents] == ["TCK2", "TCK3"]
    assert "".join(token.ent_iob_ for token in doc) == "BBBOB"


def test_a_saved_pipeline_needs_neither_the_model_nor_the_rules(bundle, copy, rules_file, tmp_path):
    model, rules, text = copy(bundle), rules_file(**TICKETS), f"TCK1: {TEXTS[0]}"
    nlp = pipeline(model, rules=str(rules))
    expected = described(nlp(text))
    rules.chmod(0o600)
    nlp.to_disk(tmp_path / "nlp")
    assert mode(tmp_path / "nlp" / "surespan" / "rules.json") == 0o600
    shutil.rmtree(model)
    rules.unlink()
    assert described(spacy.load(tmp_path / "nlp")(text)) == expected
    assert expected[0] == (0, 4, "TICKET", None)


PROCESSES = """
import multiprocessing, os, sys
import spacy

def main():
    os.environ["SURESPAN_THREADS"] = "2"
    texts = sys.argv[2:] * 20
    nlp = spacy.blank("en")
    extractor = nlp.add_pipe("surespan", config={"model": sys.argv[1]}).extractor
    expected = [[entity.span for entity in own] for own in extractor.extract(texts)]
    assert any(expected)
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            found = pool.apply(extractor.extract, [texts])
        assert [[entity.span for entity in own] for own in found] == expected
    docs = nlp.pipe(texts, n_process=2, batch_size=300)
    assert [len(doc._.surespan) for doc in docs] == list(map(len, expected))

if __name__ == "__main__":
    main()
"""


def test_other_processes_answer_alike_after_the_first_has_run(bundle, tmp_path):
    """It also shows that spaCy finds the component with no import."""
    (tmp_path / "job.py").write_text(PROCESSES)
    subprocess.run([sys.executable, tmp_path / "job.py", bundle, *TEXTS], check=True, timeout=300)


def test_a_pickle_holds_the_rules_and_no_weights(bundle, checkpoint, copy, rules_file):
    model, rules = copy(bundle), rules_file(**TICKETS)
    extractor = Extractor.load(model, rules=rules)
    pickled = pickle.dumps(extractor)
    rules.unlink()
    assert len(pickled) < (model / "model.onnx").stat().st_size / 10
    assert pickle.loads(pickled).extract(["TCK1", *TEXTS]) == extractor.extract(["TCK1", *TEXTS])

    pickled = pickle.dumps(Extractor.load(model))
    shutil.rmtree(model)
    shutil.copytree(checkpoint, model)
    with pytest.raises(InputError, match="other weights"):
        pickle.loads(pickled)


def test_presidios_registry_builds_the_recognizer_from_its_config(bundle, on_onnx, rules_file):
    entry = {
        "name": "ours",
        "class_name": "SurespanRecognizer",
        "type": "predefined",
        "supported_entities": ["TICKET"],
        "model": str(bundle),
        "rules": str(rules_file(**TICKETS)),
    }
    config = {"supported_languages": ["en"], "recognizers": [entry]}
    registry = RecognizerRegistryProvider(
        registry_configuration=config
    ).create_recognizer_registry()
    [recognizer] = registry.recognizers
    assert (recognizer.name, recognizer.extractor.model_id) == ("ours", on_onnx.model_id)
    results = recognizer.analyze(f"TCK1 {TEXTS[7]}", None)
    assert [(own.entity_type, own.start, own.end) for own in results] == [("TICKET", 0, 4)]


def test_presidio_analyzes_and_anonymizes_with_its_own_names(bundle, on_onnx, rules_file):
    recognizer = SurespanRecognizer(bundle, rules=rules_file(builtin=["EMAIL"]))
    words = NoOpNlpEngine(models=[{"lang_code": "en", "model_name": "none"}])
    analyzer = AnalyzerEngine(RecognizerRegistry([recognizer]), nlp_engine=words)
    text = f"{TEXTS[7]} Write to a@b.example"
    results = analyzer.analyze(text, "en", entities=["PERSON", "EMAIL_ADDRESS"])
    [people] = on_onnx.extract([TEXTS[7]], labels=["PER"])
    assert people
    assert sorted((own.start, own.entity_type, own.score) for own in results) == [
        *(
            (entity.start, "PERSON", pytest.approx(entity.confidence, abs=1e-4))
            for entity in people
        ),
        (text.index("a@b"), "EMAIL_ADDRESS", 1),
    ]
    masked = AnonymizerEngine().anonymize(text, results).text
    assert "<PERSON>" in masked
    assert masked.endswith("Write to <EMAIL_ADDRESS>")
    assert not any(entity.text in masked for entity in people)
