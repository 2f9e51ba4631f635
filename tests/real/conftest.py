import pytest

from surespan import Extractor
from tests.support.readme import fresh_clone


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    return fresh_clone(tmp_path_factory.mktemp("clone"))


@pytest.fixture(scope="session")
def default():
    return Extractor.load("default", "cpu")


@pytest.fixture(scope="session")
def earlier_default():
    return Extractor.load("bert-base-ner", "cpu")
