import pytest

from surespan import InputError
from surespan.config import parse_yaml
from surespan.pipelines.tune import read_search
from surespan.training.config import read_config
from tests.support import ROOT

PATHS = {"train": "a", "dev": "b", "out": "c"}
RECIPES = sorted((ROOT / "recipes").glob("*.yaml"))


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_every_recipe_loads_starts_with_its_command_and_can_be_tuned(recipe):
    config = read_config(recipe, PATHS)
    assert (config.out.name, "/" in config.model) == ("c", True)
    assert recipe.read_text().startswith("# surespan ")
    assert f"recipes/{recipe.name}" in recipe.read_text().splitlines()[0]
    config, search = read_search(recipe, PATHS)
    assert search.spaces(config)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "dice"}, "dice is a loss on yes-or-no answers.* Use --head mrc"),
        ({"loss": "mom", "mom_base": "bce"}, "bce is a loss on yes-or-no answers"),
        ({"loss": "weighted", "head": "mrc"}, "the mrc head has no tags"),
        ({"loss": "dice", "head": "mrc", "smoothing": 0.1}, "no target to smooth"),
        ({"loss": "mom", "mom_base": "mom"}, "'mom_base': Input should be"),
        ({"mom_lambda": 0.3}, "mom_lambda has no effect without the mom loss"),
        ({"loss": "mom", "focal_gamma": 3}, "focal_gamma has no effect without focal"),
        ({"descriptions": {"PER": "who"}}, "descriptions has no effect without the mrc head"),
        ({"augment": "melm", "augment_rate": 0.2}, "without the augmenter lwtr, mr or sr"),
        ({"augment": "mr", "melm_mu": 0.3}, "without the augmenter melm"),
        ({"augment": "mr,eda"}, "'eda' is not one of lwtr, mr, sr, melm, case"),
        ({"augment": 3}, "'augment'"),
        ({"augment": ["mr", "mr"]}, "names mr twice"),
        ({"epoch": 3}, "'epoch': no such field. The settings are .*epochs"),
    ],
)
def test_what_does_not_combine_is_refused_with_the_reason(settings, message):
    with pytest.raises(InputError, match=message):
        read_config(None, {**PATHS, "model": "m", **settings})


def test_a_flag_that_replaces_a_method_drops_the_recipes_settings_for_it(tmp_path):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text("model: m\nloss: mom\nmom_lambda: 0.3\naugment: mr\naugment_rate: 0.2\n")
    config = read_config(recipe, {**PATHS, "loss": "focal"})
    assert (config.loss, config.augment_rate) == ("focal", 0.2)
    assert "mom_lambda" not in config.recorded_settings()
    with pytest.raises(InputError, match="mom_lambda has no effect"):
        read_config(recipe, {**PATHS, "loss": "focal", "mom_lambda": 0.4})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "epochs"], "--set has 'epochs'"),
        (["--set", "epochs=2", "--epochs", 3], "Give each setting once"),
        (["--set", "descriptions={a"], "--set descriptions is not valid YAML"),
        (["--set", "warmup=1e9"], "'warmup': Input should be less than 1"),
        (["--report-to", "excel"], "'tensorboard', 'mlflow' or 'wandb'"),
    ],
)
def test_bad_flags(cli, arguments, message):
    done = cli("train", "--train", "a", "--dev", "b", "--model", "m", "--out", "c", *arguments)
    assert (done.code, message in done.err) == (2, True), done.err


def test_a_tracker_that_is_not_installed_is_named(train_small, monkeypatch):
    monkeypatch.setattr("surespan.extras.find_spec", lambda name: name != "mlflow" or None)
    with pytest.raises(InputError, match=r"report_to needs mlflow.* pip install mlflow"):
        train_small(report_to="mlflow")


def test_a_recipes_keys_are_names_and_each_stands_once():
    text = "no: &rate {lr: 1}\n2024: {<<: *rate, lr: 2}"
    assert parse_yaml(text, source="r") == {"no": {"lr": 1}, "2024": {"lr": 2}}
    with pytest.raises(InputError, match=r"line 3 repeats 'mom'. Rename or remove one"):
        parse_yaml("methods:\n  mom: {}\n  'mom': {}", source="r")
