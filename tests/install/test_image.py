"""The Dockerfile's CPU target, replayed in a clean environment. No image is built."""

import secrets
import shutil
import subprocess

import pytest

from surespan.corpus import read_corpus
from tests.support import DEV
from tests.support.dockerfile import replay
from tests.support.server import assert_answers_as, serving

pytestmark = pytest.mark.environments


def test_its_steps_give_a_healthy_server_without_torch(bundle, on_pytorch, tmp_path, monkeypatch):
    # Compiling every module of every dependency would be half of the test's time.
    monkeypatch.setenv("PIP_COMPILE", "false")
    image = replay("cpu", tmp_path)
    shutil.copytree(bundle, image.environment["SURESPAN_MODEL"])

    def run(*command, **settings):
        environment = image.environment | settings
        return subprocess.run(command, cwd=image.folder, env=environment, capture_output=True)

    assert b"ModuleNotFoundError" in run("python", "-c", "import torch").stderr
    # The test's own --host takes this one's place, and keeps the server on loopback.
    *command, option, host = image.command("ENTRYPOINT") + image.command("CMD")
    assert (option, host) == ("--host", "0.0.0.0")
    # As the header's `docker run` and `curl` do.
    key = secrets.token_hex(32)
    settings = image.environment | {"PYTHONPATH": "", "SURESPAN_API_KEY": key}
    with serving(command, cwd=image.folder, **settings) as client:
        assert client.get("/model").status_code == 401
        client.headers["Authorization"] = f"Bearer {key}"
        assert_answers_as(client, on_pytorch, read_corpus(DEV).texts)
        assert client.get("/ui").status_code == 200
        port = str(client.base_url.port)
        assert run(*image.command("HEALTHCHECK"), BENTOML_PORT=port).returncode == 0
    assert run(*image.command("HEALTHCHECK"), BENTOML_PORT=port).returncode == 1
