import json

import pytest

from surespan.corpus import read_corpus


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Read bytes, text, or a list of records as JSON Lines, from a file with no telling name."""
    path = tmp_path_factory.mktemp("corpus") / "data"

    def load_content(content, options=""):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(f"{path}::{options}" if options else path)

    return load_content


@pytest.fixture(scope="module")
def read(load):
    return lambda *arguments: load(*arguments).examples
