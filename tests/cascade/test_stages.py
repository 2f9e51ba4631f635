"""The stages that a manifest lists, and those of formats that listed none."""

import json
import shutil

import pytest

from surespan import InputError
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.artifacts.manifest import MANIFEST, Manifest
from tests.support import RELEASED, edit_json

CASCADE = RELEASED.with_name("v2") / "cascade-bundle"


@pytest.mark.parametrize("head", ["tagger", "mrc"])
def test_a_stored_plain_model_opens_as_one_stage(head):
    manifest = read_manifest(RELEASED / f"{head}-bundle")
    assert [(stage.graph, stage.student) for stage in manifest.stages] == [(head, None)]
    assert manifest.cascade is None


def test_a_stored_cascade_opens_as_two_stages_and_loses_nothing():
    stored = json.loads((CASCADE / MANIFEST).read_bytes())["cascade"]
    manifest = read_manifest(CASCADE)
    student, teacher = manifest.stages
    assert (student.name, student.graph) == ("student", "student")
    assert (teacher.name, teacher.graph) == ("teacher", "tagger")
    assert manifest.routing.threshold == stored["threshold"] is not None
    assert manifest.cascade.model_dump() == stored


def test_it_is_written_in_the_new_format_under_the_same_id(tmp_path):
    folder = shutil.copytree(CASCADE, tmp_path / "bundle")
    old = read_manifest(folder)
    write_manifest(folder, old)
    written = json.loads((folder / MANIFEST).read_bytes())
    assert (written["format_version"], "cascade" in written) == (3, False)
    new = read_manifest(folder)
    assert (new.stages, new.model_id("fp32")) == (old.stages, old.model_id("fp32"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda stored: stored["cascade"].pop("student"), "'student'"),
        (lambda stored: stored["cascade"].update(threshold=2), "'threshold'"),
        (lambda stored: stored["graphs"]["fp32"].pop("student"), "a graph named 'student'"),
        (lambda stored: stored.update(format_version=3), "'stages'"),
    ],
)
def test_a_damaged_cascade_is_refused(tmp_path, damage, message):
    path = shutil.copy(CASCADE / MANIFEST, tmp_path / MANIFEST)
    edit_json(path, damage)
    with pytest.raises(InputError, match=f"is damaged: .*{message}"):
        Manifest.read(path)


def test_stages_that_a_model_id_would_not_cover_are_refused():
    manifest = read_manifest(CASCADE)
    student, teacher = manifest.stages
    for stages in ([teacher, student], [student], [student, student, teacher], [teacher]):
        with pytest.raises(ValueError, match="stage"):
            manifest.changed(stages=stages)
