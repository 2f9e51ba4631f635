import json
import re
import threading

import pytest
import yaml

from surespan import InputError
from surespan.artifacts.workspace import Workspace
from surespan.corpus import read_corpus
from surespan.eval.study.results import StudyResults
from surespan.pipelines.compare import compare, measuring, read_plan, running
from surespan.pipelines.evaluate import evaluate
from tests.support import DEV, ROOT, mode, read_jsonl, tiny, write_jsonl


@pytest.fixture
def study(tmp_path, small):
    """Writes a study file, with these settings in place of its own; `...` leaves one out."""
    records = [r | {"genre": "ab"[i % 2]} for i, r in enumerate(read_jsonl(DEV)[8:28])]
    held_out = str(write_jsonl(tmp_path / "test.jsonl", records))
    usual = small | {"out": str(tmp_path / "study"), "epochs": 8, "seeds": 2}
    usual |= {"tests": {"web": {"data": held_out, "by": "genre"}}}
    usual |= {"methods": {"ce": None, "mom": {"loss": "mom"}}}

    def write(**settings):
        path = tmp_path / "study.yaml"
        given = {key: value for key, value in (usual | settings).items() if value is not ...}
        path.write_text(yaml.safe_dump(given, sort_keys=False))
        return path

    return write


@pytest.fixture
def trained(monkeypatch):
    """The settings of each run that is trained."""
    configs, train = [], running.train

    def counted(config, **options):
        configs.append(config)
        return train(config, **options)

    monkeypatch.setattr(running, "train", counted)
    return configs


def test_a_study_trains_each_model_once_and_reports_what_evaluate_does(
    study, cli, trained, tmp_path
):
    methods = {"ce": None, "temperature": {"confidence": "temperature"}}
    methods |= {"dropout": {"confidence": "mc_dropout"}, "mom": {"loss": "mom"}}
    # A dev set large enough to fit a temperature on.
    dev = str(write_jsonl(tmp_path / "larger.jsonl", read_jsonl(DEV)[28:]))
    done = cli("compare", study(methods=methods, keep_runs=True, dev=dev), "--json")
    assert [(c.loss, c.seed) for c in trained] == [("ce", 0), ("ce", 1), ("mom", 0), ("mom", 1)]
    results = StudyResults.read(tmp_path / "study" / "results.json")
    assert results.tests == ["web", "web: a", "web: b"]

    def figures(method, test="web"):
        return results.methods[method].seeds[1].tests[test]

    alone = evaluate(
        trained[1].out, data=tmp_path / "test.jsonl", by="genre", mc_dropout=20, seed=1
    )
    assert figures("ce").ece == alone.uncalibrated.scores().ece
    assert figures("dropout", "web: b").ece == alone.slices["b"].scores.ece
    assert figures("temperature").f1 == figures("ce").f1 > 0
    assert figures("temperature").ece != figures("ce").ece
    f1s = [result.tests["web"].f1 for result in results.methods["mom"].seeds]
    assert json.loads(done.out)["tests"]["web"]["mom"]["f1"]["mean"] == pytest.approx(sum(f1s) / 2)

    again = cli("compare", tmp_path / "study" / "results.json", "--out", tmp_path / "drawn")
    assert again.out == (tmp_path / "study" / "tables.md").read_text()
    assert (tmp_path / "drawn" / "plot.svg").read_bytes() == (
        tmp_path / "study" / "plot.svg"
    ).read_bytes()


def test_it_does_only_what_is_missing_or_has_changed(study, trained, tmp_path, monkeypatch):
    def run(**settings):
        return compare(read_plan(study(epochs=1, **settings)))

    first = run()
    assert (len(trained), list((tmp_path / "study" / "work").glob("run-*"))) == (4, [])
    assert (run(), len(trained)) == (first, 4)
    next((tmp_path / "study" / "work").glob("*.json")).write_text("{")
    assert (run(), len(trained)) == (first, 5)
    renamed = run(tests={"news": {"data": str(tmp_path / "test.jsonl"), "by": "genre"}})
    assert (renamed.tests, len(trained)) == (["news", "news: a", "news: b"], 5)

    monkeypatch.setattr(measuring, "library_versions", lambda: {"torch": "99"})
    mixed = run(methods={"ce": None, "mom": {"loss": "mom", "lr": 1e-3}})
    assert [(config.loss, config.lr) for config in trained[5:]] == [("mom", 1e-3)] * 2
    assert mixed.libraries["torch"] == f"{first.libraries['torch']}, 99"


def test_a_calibrator_is_reported_as_it_was_fitted_to_this_dev_set(study, small, tmp_path, cli):
    records = read_jsonl(DEV)[:4]
    methods = {"ce": None, "span": {"confidence": "span"}, "same": {"like": "span"}}
    settings = {"methods": methods, "epochs": 1, "keep_runs": True}
    done = cli("compare", study(dev=str(write_jsonl(tmp_path / "d.jsonl", records)), **settings))
    assert "**The confidence of same is `none` in 2 of 2 seeds**" in done.out
    assert "confidence of ce" not in done.out

    write_jsonl(tmp_path / "d.jsonl", [record | {"document": "one"} for record in records])
    again = cli("compare", tmp_path / "study.yaml")
    assert again.err.count("The calibration is left as it was") == 2


def test_a_test_set_that_shares_texts_with_train_or_dev_is_called_out(tmp_path, caplog):
    records = read_jsonl(DEV)
    train, dev = (
        read_corpus(write_jsonl(tmp_path / f"{name}.jsonl", part))
        for name, part in (("train", records[:50]), ("dev", records[50:60]))
    )

    def opened(part):
        data = write_jsonl(tmp_path / "test.jsonl", part)
        return measuring.OpenTest.of(measuring.TestSet(data=data), train, dev, train.labels)

    opened(records[47:])
    assert re.findall(r"also in \S*/(\w+).jsonl: (\d+)", caplog.text) == [
        ("train", "3"),
        ("dev", "10"),
    ]
    with pytest.raises(InputError, match=r"all of the test set .* is in the train or the dev set"):
        opened(records[55:40:-1])


def test_methods_are_tuned_on_dev_and_others_build_on_them(study, trained, tmp_path):
    methods = {"ce": None, "span": {"confidence": "span"}, "plain": {"tune": None, "epochs": 1}}
    methods |= {"mr": {"like": "ce", "augment": "mr", "epochs": 1}}
    methods |= {"hasty": {"tune": {"trials": 1}}}
    # Under seed 0 the grid starts with its last point.
    search = {"sampler": "grid", "search": {"lr": [4e-3, 1e-6]}}
    causal = str(tiny.save_causal_lm(tmp_path / "gpt"))
    results = compare(read_plan(study(methods=methods, tune=search, perplexity=causal)))
    assert len(list((tmp_path / "study" / "work").glob("search-*"))) == 1
    assert [config.lr for config in trained if config.seed] == [4e-3, 5e-3, 4e-3, 1e-6]
    assert (results.methods["hasty"].tuned, results.methods["hasty"].trials) == ({"lr": 1e-6}, 1)
    assert (results.methods["span"].tuned, results.methods["span"].trials) == ({"lr": 4e-3}, 2)
    assert 1 < results.methods["mr"].seeds[0].perplexity != results.train_perplexity > 1


def test_the_best_trial_is_the_first_seeds_model(study, trained, tmp_path):
    methods = {"ce": None, "temperature": {"confidence": "temperature"}}
    settings = {"methods": methods, "tune": {"sampler": "grid", "search": {"lr": [4e-3, 1e-6]}}}
    reused = compare(read_plan(study(**settings)))
    assert [config.seed for config in trained] == [1]
    assert not list((tmp_path / "study").rglob("*.safetensors"))

    anew = compare(read_plan(study(**settings, keep_runs=True, out=str(tmp_path / "anew"))))
    assert [config.seed for config in trained] == [1, 0, 1]
    assert reused.methods == anew.methods
    assert reused.methods["ce"].seeds[0].tests["web"].f1 > 0


def test_workers_share_tasks_and_wait_for_each_other(tmp_path):
    started, other_ran, done = threading.Event(), threading.Event(), []

    def slow():
        if not started.is_set():
            started.set()
            other_ran.wait(60)
            done.append("slow")

    worker = threading.Thread(target=Workspace(tmp_path).share, args=[{"slow": slow}])
    worker.start()
    started.wait(60)
    Workspace(tmp_path).share(
        {"slow": slow, "quick": lambda: (done.append("quick"), other_ran.set())}
    )
    assert done == ["quick", "slow"]
    worker.join()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seeds": 1}, "'seeds': .* at least 2"),
        ({"seed": 3}, "Give `seeds`"),
        ({"baseline": "bce"}, "the baseline 'bce' is not one of ce, mom"),
        ({"methods": {"a": None, "b": {"loss": "dice"}}}, "in the method 'b': .* Use --head mrc"),
        ({"methods": {"a": {"like": "b"}, "b": None}}, "'a' is like 'b', which is not above it"),
        ({"methods": {"a": None, "b": {"dev": "x"}}}, "'b' sets dev, which all must share"),
        ({"methods": {"a": None, "b": {"confidence": "platt"}}}, "method 'b': 'confidence'"),
        ({"tune": {"search": ["mom_lambda"]}}, "in the method 'ce': .*mom_lambda has no effect"),
        ({"methods": {"a": None, "b": {"mixed_precision": False}}}, "which all must share"),
        ({"methods": {"a": {"los": "mom"}, "b": None}}, "in the method 'a': .*'los'"),
        ({"methods": {"a": None, "b": {"augment": "sr", "wordnet": "no"}}}, "sr needs WordNet"),
        ({"calibration": "temperature"}, "no effect in a study. Set `confidence`"),
        ({"perplexity": "./nope"}, "nope"),
        ({"keep_run": True}, "'keep_run', which is no setting.* keep_runs"),
        ({"train": ...}, "lacks `train`"),
        ({"model": ...}, "lacks `model`"),
        ({"tests": {"x": {"data": str(DEV), "label_map": {"PER": "X"}}}}, "a `label_map`"),
    ],
)
def test_a_wrong_study_is_refused_before_any_training(study, trained, settings, message):
    with pytest.raises(InputError, match=message):
        compare(read_plan(study(**settings)))
    assert not trained


@pytest.mark.parametrize("path", sorted(ROOT.glob("studies/*.yaml")), ids=lambda path: path.stem)
def test_every_study_file_loads_and_starts_with_its_command(path):
    assert read_plan(path).untuned()
    assert path.read_text().startswith(f"# surespan compare studies/{path.name}\n")


def test_a_study_keeps_other_files_and_the_privacy_of_its_slices(study, cli, tmp_path):
    (tmp_path / "test.jsonl").chmod(0o600)
    (out := tmp_path / "study").mkdir()
    (out / "results.json").write_text('{"mine": 1}')
    file = study(methods={"ce": None, "again": None}, epochs=1)
    assert "--overwrite" in cli("compare", file).err
    assert (out / "results.json").read_text() == '{"mine": 1}'
    assert cli("compare", file, "--overwrite").code == 0
    written = [*out.glob("*.*"), *out.glob("work/*.json")]
    assert list(map(mode, written)) == [0o600] * 5
    assert cli("compare", out / "results.json").code == 0
