"""What a restarted worker loads, and what that costs in TMPDIR."""

import shutil

import bentoml
import pytest

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import Location, locate
from surespan.artifacts.store import add_to_store, ensure_stored
from surespan.records import BaseCheckpoint
from surespan.serving.sources import PinnedModels, Source, read_sources
from tests.support import RELEASED, contents
from tests.support.retraining import new_name

OTHER = RELEASED / "tagger-bundle"


@pytest.fixture
def scratch(tmp_path):
    folder = tmp_path / "scratch"
    folder.mkdir()
    return folder


def pin(scratch, source, location=None):
    with PinnedModels(scratch).replacing(source, location or locate(source.model)):
        pass


def pinned_id(scratch, source):
    with PinnedModels(scratch).reading(source) as location:
        return Extractor.load(location).model_id


def size(folder):
    return sum(len(content) for content in contents(folder).values())


def test_a_tag_is_pinned_to_its_version_and_not_copied(bundle, on_onnx, scratch):
    name = new_name()
    first = add_to_store(bundle, read_manifest(bundle), name)
    [source] = read_sources([f"{name}:latest"])
    pin(scratch, source)
    add_to_store(OTHER, read_manifest(OTHER), name)
    assert pinned_id(scratch, source) == on_onnx.model_id
    assert size(scratch) < 1000

    bentoml.models.delete(first)
    with pytest.raises(InputError, match=f"{first} was deleted"):
        pinned_id(scratch, source)


@pytest.mark.parametrize("model", ["default", "someone/ner"])
def test_a_built_in_or_hub_model_is_not_copied_or_looked_up_again(bundle, scratch, model):
    source = Source("ner", model)
    found = Location(model, bundle, BaseCheckpoint(name=model, revision="0123abc"))
    pin(scratch, source, found)
    with PinnedModels(scratch).reading(source) as location:
        assert location == found
    assert size(scratch) < 1000


def test_a_folder_is_copied_and_only_a_copy_that_loads_replaces_it(bundle, on_onnx, copy, scratch):
    folder = copy(bundle)
    [source] = read_sources([str(folder)])
    pin(scratch, source)
    (folder / "model.onnx").write_bytes(b"written over")
    with (
        pytest.raises(InputError, match=f"{folder} is damaged"),
        PinnedModels(scratch).replacing(source, locate(folder)) as location,
    ):
        Extractor.load(location)
    assert pinned_id(scratch, source) == on_onnx.model_id

    shutil.rmtree(folder)
    pin(scratch, source, locate(shutil.copytree(OTHER, folder)))
    shutil.rmtree(folder)
    assert pinned_id(scratch, source) == Extractor.load(OTHER).model_id


def test_a_bundle_is_stored_once_for_any_number_of_bentos(bundle):
    name = new_name()
    tag = ensure_stored(locate(bundle), name)
    assert ensure_stored(locate(f"{name}:latest"), "unused") == tag
    assert ensure_stored(locate(OTHER), name) != tag
    assert ensure_stored(locate(bundle), name) == tag
    (locate(tag).folder / "model.onnx").write_bytes(b"torn")
    assert ensure_stored(locate(bundle), name) != tag
