import shutil

import pytest

from surespan.artifacts.workspace import Workspace
from surespan.corpus import read_corpus
from surespan.io.files import exclusive_lock
from surespan.pipelines.retrain import read_pipeline
from surespan.pipelines.retrain.inputs import read_inputs
from tests.support import DEV, ROOT, TRAIN, read_jsonl, write_jsonl


@pytest.fixture
def refusal(job, cli):
    def run(*arguments, **changes):
        done = cli("retrain", job.recipe(**changes), *arguments)
        assert (done.code, done.out) == (2, ""), done.err
        assert "Stage train" not in done.err
        return done.err

    return run


def test_the_shipped_recipe_loads_and_starts_with_its_command():
    path = ROOT / "recipes" / "pipelines" / "nightly.yaml"
    recipe = read_pipeline(path, {"train": "a", "dev": "b", "held_out": "c", "gates.min_f1": 0.9})
    assert (recipe.sections.gates.min_f1, recipe.sections.gates.max_ece) == (0.9, 0.15)
    assert path.read_text().startswith(f"# surespan retrain {path.relative_to(ROOT)} ")


def test_a_recipe_needs_no_dev_set_and_its_calibration_is_the_default_method(job):
    recipe = read_pipeline(job.recipe(dev=None, calibration="temperature"))
    corpora = read_inputs(recipe).corpora
    assert sum(len(corpora[role].examples) for role in ("train", "dev")) == len(
        read_corpus(recipe.training.train[0]).examples
    )
    assert recipe.sections.calibrate.method == "temperature"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gates": None}, "lacks gates"),
        ({"gates": {"min_f1": 0.8}}, "'gates.max_ece': Field required"),
        ({"gates": {"min_f1": 85, "max_ece": 0.1}}, "write 0.85 for 85 points"),
        ({"gates": {"min_f1": 0, "max_ece": 1, "max_drop": 0}}, "'gates.max_drop': no such field"),
        ({"store": "My Model"}, "not a BentoML model name"),
        ({"serving": {"precision": "int8"}}, "Add it to export.precision"),
        ({"calibrate": {"per_label": True}}, "Add target_precision"),
        ({"tune": {"search": ["speed"]}}, "cannot search 'speed'"),
        ({"held_out": "nowhere.jsonl"}, "nowhere.jsonl does not exist"),
        ({"train": str(TRAIN), "held_out": str(TRAIN), "drop_overlap": True}, "300 of the 300"),
        ({"held_out": str(DEV), "calibrate": {"data": str(DEV)}}, "100 of the 100 examples"),
    ],
)
def test_a_bad_recipe_is_refused_before_training(refusal, changes, message):
    assert message in refusal(**changes)


@pytest.mark.parametrize("role", ["train", "dev"])
def test_held_out_text_that_was_seen_is_refused_in_any_spelling(job, refusal, role):
    seen = {"text": f" {job.records(role)[0]['text'].upper()}", "entities": []}
    held_out = write_jsonl(job.folder / "test.jsonl", [*read_jsonl(DEV), seen])
    message = refusal("--held-out", held_out)
    assert all(
        part in message for part in ("1 of the 101", "line 101", f"{role}.jsonl", "drop_overlap")
    )


def test_a_shared_document_is_overlap_unless_it_is_only_a_number(job, refusal):
    def name_documents(name):
        for role, source in (("train", TRAIN), ("held_out", DEV)):
            records = read_jsonl(source)[:100]
            records[0]["document"] = name
            job.values[role] = str(write_jsonl(job.folder / f"{role}.jsonl", records))

    name_documents("ticket-7")
    assert "the document 'ticket-7' is also in" in refusal()
    name_documents("7")
    assert len(read_inputs(read_pipeline(job.recipe())).corpora["held_out"].examples) == 100


def test_data_that_the_base_model_learnt_from_is_not_held_out(first, job, refusal):
    records = read_jsonl(DEV)
    for role, part in (("train", records[:80]), ("dev", records[80:])):
        write_jsonl(job.folder / f"{role}.jsonl", part)
    base = {"model": str(first[0].out / "run"), "held_out": first[0].values["train"]}
    assert "was the train data of" in refusal(**base)


def test_a_folder_with_other_files_is_left_alone(job, refusal):
    job.out.mkdir()
    (job.out / "report.html").write_text("mine")
    assert "did not write (report.html)" in refusal()
    assert [path.read_text() for path in job.out.iterdir()] == ["mine"]


def test_a_second_run_at_once_is_turned_away(job, refusal):
    with exclusive_lock(job.out / ".stages" / "lock", busy=""):
        assert "another `surespan retrain` is at work" in refusal()


def test_inputs_are_known_by_their_content(job, encoder):
    def hashes(**changes):
        return read_inputs(read_pipeline(job.recipe(**changes))).hashes

    before, copy = hashes(), shutil.copytree(encoder, job.folder / "copy")
    assert hashes(model=str(copy)) == before
    with (copy / "model.safetensors").open("ab") as weights:
        weights.write(b"0")
    records = job.records("train")
    records[0]["entities"].pop()
    write_jsonl(job.folder / "train.jsonl", records)
    after = hashes(model=str(copy))
    assert {role for role in before if before[role] != after[role]} == {"train", "sources"}


def test_unfinished_work_is_kept_only_for_the_same_inputs(tmp_path):
    found, unfinished = [], tmp_path / "checkpoint"

    def interrupted():
        found.append(unfinished.exists())
        unfinished.touch()
        raise KeyboardInterrupt

    for inputs in ("monday", "monday", "tuesday"):
        with pytest.raises(KeyboardInterrupt):
            Workspace(tmp_path).stage("train", interrupted, inputs=inputs, unfinished=unfinished)
    assert found == [False, True, False]
