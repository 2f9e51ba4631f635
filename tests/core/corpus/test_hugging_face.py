import json

import datasets
import pyarrow
import pyarrow.parquet
import pytest

from surespan import Example, InputError, Span, extras
from surespan.corpus import read_corpus

NAMES = ["O", "B-PER", "I-PER"]
ROWS = {"tokens": [["Ann", "Lee", "left"], ["Hi"]], "ner_tags": [[1, 2, 0], [0]]}
EXAMPLES = [Example("Ann Lee left", (Span(0, 7, "PER"),)), Example("Hi")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("datasets")
    features = datasets.Features(
        tokens=datasets.List(datasets.Value("string")),
        ner_tags=datasets.List(datasets.ClassLabel(names=NAMES)),
    )
    train = datasets.Dataset.from_dict(ROWS, features)
    test = datasets.Dataset.from_dict({"tokens": [["Bo"]], "ner_tags": [[-1]]}, features)
    train.save_to_disk(folder / "one")
    datasets.DatasetDict(train=train, test=test).save_to_disk(folder / "saved")
    # Laid out as a repository on the hub is, and loaded by the same call.
    for name, split in {"train": train, "test": test}.items():
        split.to_parquet(folder / "repository" / "data" / f"{name}-00000-of-00001.parquet")
    return folder


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


@pytest.mark.parametrize(
    "name",
    [
        "one",
        "one/data-00000-of-00001.arrow",
        "saved::split=train",
        "repository::split=train",
        "repository/data/train-00000-of-00001.parquet",
    ],
)
def test_tags_take_their_stored_names(folder, name):
    corpus = read_corpus(folder / name)
    assert corpus.examples == EXAMPLES
    assert corpus.files


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("saved", "has the splits train, test. Name one: .*saved::split=train"),
        ("repository", "has the splits train, test"),
        ("saved::split=dev", "has the splits train, test"),
        ("repository::split=dev", 'Unknown split "dev"'),
        ("one::split=train", "is a single split"),
        ("saved::split=test", "row 1: tag -1 is none of the 3"),
    ],
)
def test_refusals(folder, name, message):
    with pytest.raises(InputError, match=message):
        read_corpus(folder / name)


def test_a_hub_name_is_loaded_with_its_options(folder, monkeypatch):
    calls = []

    def load_dataset(*arguments, **options):
        calls.append((arguments, options))
        return datasets.load_from_disk(folder / "one")

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    with pytest.raises(InputError, match=r"does not exist.*org/names::split=train"):
        read_corpus("org/names")
    assert read_corpus("org/names::split=test,config=en,revision=v1").examples == EXAMPLES
    assert calls == [(("org/names", "en"), {"split": "test", "revision": "v1"})]


def test_parquet_from_other_writers(tmp_path):
    path, table = tmp_path / "data", pyarrow.table(ROWS)
    pyarrow.parquet.write_table(table, path)
    with pytest.raises(InputError, match="row 1: tag 1 is a number with no name"):
        read_corpus(path)
    assert read_corpus(f"{path}::tag_names={'+'.join(NAMES)}").examples == EXAMPLES

    old = {"feature": {"names": NAMES, "_type": "ClassLabel"}, "_type": "Sequence"}
    metadata = {"huggingface": json.dumps({"info": {"features": {"ner_tags": old}}})}
    pyarrow.parquet.write_table(table.replace_schema_metadata(metadata), path)
    assert read_corpus(path).examples == EXAMPLES

    spans = {"start": [0], "end": [7], "label": ["PER"]}
    pyarrow.parquet.write_table(
        pyarrow.table({"text": ["Ann Lee left"], "entities": [spans]}), path
    )
    assert read_corpus(path).examples == EXAMPLES[:1]


def test_a_damaged_file_gives_our_error(folder, read):
    content = next(folder.rglob("train*.parquet")).read_bytes()
    for size in range(4, len(content), 97):
        with pytest.raises(InputError, match="as Parquet or Arrow"):
            read(content[:size])


def test_the_base_install_is_told_its_extra(folder, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    for path in (folder / "one", next(folder.rglob("*.parquet"))):
        with pytest.raises(InputError, match=r"Install the \[train\] extra"):
            read_corpus(path)
