import json
import threading

import pytest
import yaml

from surespan import InputError
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.history import Epoch
from surespan.config import validated
from surespan.errors import DivergedError
from surespan.pipelines.tune import tune
from surespan.training.config import TrainConfig
from surespan.training.tuning.search import Range, Search
from surespan.training.tuning.study import Study

LINE = {"x": Range(low=0, high=1)}


def config_with(**settings):
    return TrainConfig(**dict.fromkeys(["train", "dev", "model", "out"], "x"), **settings)


def study_in(folder, spaces=LINE, **search):
    return Study(folder, Search(**search), spaces, identity={}, seed=0)


def peak(number, values, report):
    """F1 is best at x = 0.75, and ECE at x = 0."""
    for number in (1, 2, 3):
        report(
            epoch := Epoch(epoch=number, dev_f1=1 - abs(values["x"] - 0.75), dev_ece=values["x"])
        )
    return epoch


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, "lr"),
        ({"loss": "mom", "mom_base": "focal"}, "lr mom_lambda focal_gamma focal_alpha"),
        ({"smoothing": 0.1, "augment": "sr,melm"}, "lr smoothing augment_rate melm_eta melm_mu"),
    ],
)
def test_the_default_search_is_over_the_methods_in_use(settings, names):
    assert list(Search().spaces(config_with(**settings))) == names.split()


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (["mom_lambda"], "mom_lambda has no effect without the mom loss"),
        (["seed"], "cannot search 'seed'"),
        (["warmup"], "no values for warmup"),
        ({"smoothing": [0.1, 1.5]}, "'smoothing': Input should be less than 1"),
        ({"epochs": {"low": 1, "high": 5}}, "epochs takes whole numbers"),
    ],
)
def test_a_search_that_cannot_run_is_refused_at_once(search, message):
    with pytest.raises(InputError, match=message):
        Search(search=search).spaces(config_with())


@pytest.mark.parametrize(
    ("goal", "best"), [({}, 0.75), ({"metric": "ece"}, 0), ({"metric": "ece", "min_f1": 0.7}, 0.5)]
)
def test_a_grid_tries_each_point_once(tmp_path, goal, best):
    study = study_in(tmp_path, sampler="grid", **goal)
    assert sorted(trial.values["x"] for trial in study.run(peak)) == [0, 0.25, 0.5, 0.75, 1]
    assert study.best().values == {"x": best}


@pytest.mark.parametrize("prune", [True, False])
def test_tpe_nears_the_peak_and_poor_trials_are_pruned(tmp_path, prune):
    study = study_in(tmp_path, trials=25, prune=prune)
    stops = {trial.stopped for trial in study.run(peak)}
    assert stops == ({None, "pruned after epoch 2"} if prune else {None})
    assert study.best().values["x"] == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("sampler", ["grid", "tpe"])
@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit, MemoryError])
def test_a_stopped_search_goes_on_and_loses_no_trial(tmp_path, sampler, stop):
    def interrupted(number, values, report):
        if number == 2:
            raise stop
        return peak(number, values, report)

    with pytest.raises(stop):
        list(study_in(tmp_path, sampler=sampler, trials=5).run(interrupted))
    again = study_in(tmp_path, sampler=sampler, trials=5)
    assert len(list(again.run(peak))) == 3
    assert len({trial.values["x"] for trial in again.trials()}) == 5


def test_a_point_that_two_workers_both_ran_counts_once(tmp_path):
    (tmp_path / "other").mkdir()
    first, second = (study_in(tmp_path / name, sampler="grid") for name in (".", "other"))
    list(first.run(peak))
    twice = first._study.get_trials()[:4] * 2
    second._study.add_trials(twice)
    assert [trial.values for trial in second.run(peak)] == [first.trials()[4].values]


def test_a_few_listed_values_are_each_tried_once(tmp_path):
    trials = list(study_in(tmp_path, {"x": [0.2, 0.4, 0.6]}).run(peak))
    assert sorted(trial.values["x"] for trial in trials) == [0.2, 0.4, 0.6]


def test_a_search_with_no_finished_trial_can_be_mended(tmp_path):
    with pytest.raises(KeyError):
        list(study_in(tmp_path, {"y": [1, 2], "z": [1]}).run(peak))
    assert len(list(study_in(tmp_path, {"x": [0.5], "y": [3, 4]}).run(peak))) == 2


@pytest.mark.parametrize("space", [["ce", "focal"], 0.001, {"low": 2, "high": 1}])
def test_values_that_are_no_space_are_explained(space):
    with pytest.raises(InputError, match="the values of lr must be a list of numbers, or a range"):
        validated(Search, {"search": {"lr": space}}, what="settings")


def test_a_point_that_diverges_does_not_end_the_search(tmp_path):
    def fragile(number, values, report):
        if values["x"] == 0.75:
            raise DivergedError("the loss is nan.")
        return peak(number, values, report)

    trials = list(study_in(tmp_path, sampler="grid").run(fragile))
    assert {t.values["x"]: t.stopped for t in trials if t.stopped} == {0.75: "the loss is nan"}
    assert len(trials) == 5


@pytest.mark.parametrize("in_database", [False, True])
def test_workers_share_one_search(tmp_path, in_database):
    storage = f"sqlite:///{tmp_path}/study.db" if in_database else None
    studies = [study_in(tmp_path, trials=6, storage=storage) for _ in range(2)]
    in_step, done = threading.Barrier(2, timeout=60), [[], []]

    def together(*arguments):
        in_step.wait()
        return peak(*arguments)

    def work(study, trials):
        for trial in study.run(together):
            trials.append(trial)
            in_step.wait()

    workers = [threading.Thread(target=work, args=pair) for pair in zip(studies, done, strict=True)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, workers))
    assert list(map(len, done)) == [3, 3]
    assert len({trial.values["x"] for trial in studies[0].trials()}) == 6


def test_the_best_recipe_trains_the_model_that_won(cli, small, tmp_path):
    section = {"sampler": "grid", "search": {"lr": [1e-5, 5e-3, 1e39], "mom_lambda": [0.7]}}
    recipe, out = tmp_path / "recipe.yaml", tmp_path / "search"
    recipe.write_text(yaml.safe_dump(small | {"loss": "mom", "epochs": 10, "tune": section}))
    first = json.loads(cli("tune", recipe, "--out", out, "--trials", 2, "--json").out)
    whole = json.loads(cli("tune", recipe, "--out", out, "--json").out)
    assert (whole["trials"][:2], len(whole["trials"])) == (first["trials"], 3)
    assert whole["best"]["values"] == {"lr": 5e-3, "mom_lambda": 0.7}
    assert "best" in cli("tune", recipe, "--out", out).out
    assert {path.name for path in out.iterdir()} == {"best.yaml", "study.jsonl", "trials.json"}

    assert cli("train", "--config", out / "best.yaml").code == 0
    assert read_manifest(out / "run").training.best.dev_f1 == whole["best"]["dev_f1"] > 0
    changed = cli("tune", recipe, "--out", out, "--set", "epochs=5")
    assert (changed.code, "another epochs (10, now 5)" in changed.err) == (2, True)


def test_a_search_does_not_write_into_a_model(small, run):
    with pytest.raises(InputError, match="needs its own --out folder"):
        tune(TrainConfig(**small | {"out": run}), Search())


def test_a_search_that_was_started_with_whole_passes_goes_on_with_them(small):
    search = Search(search={"lr": [1e-3, 1e-2]})
    first = tune(TrainConfig(**small | {"epochs": 5}), search)
    del small["epochs"]
    assert tune(TrainConfig(**small), search).trials == first.trials
