"""The README's commands as they stand there, in a fresh clone, with only the ports changed."""

import json
import os
import re
import shutil
import subprocess

import pytest

from surespan.eval.bench.server import free_port
from tests.support.readme import blocks, commands, until_ready

pytestmark = pytest.mark.hub


def ask(port):
    if not shutil.which("curl"):
        pytest.skip("curl is not on PATH")
    [request] = commands("curl")
    script = request.replace(":3000/", f":{port}/") + " --noproxy '*'"
    return json.loads(subprocess.check_output(["bash", "-ec", script]))


def test_the_first_command_and_the_python_give_what_is_shown(clone, capsys):
    environment = {**os.environ, "PATH": f"{clone}/.venv/bin:{os.environ['PATH']}"}
    printed = subprocess.check_output(commands("pip")[1], shell=True, env=environment, text=True)
    # int8 rounds a little differently on each kind of CPU, so the confidences are left out.
    assert re.sub(r"\d", "", printed) == re.sub(r"\d", "", blocks("text")[0])
    exec(blocks("python")[0])
    assert "Maria Keller" in capsys.readouterr().out


def test_make_serve_gives_the_answer_that_is_shown(clone):
    port, [shown] = free_port(), map(json.loads, blocks("json"))
    assert commands("make serve") == ["make serve", "make test"]
    with until_ready("make serve", cwd=clone, port=port):
        reply = ask(port)
    # int8 rounds a little differently on each kind of CPU.
    expected = [pytest.approx(entity, abs=0.01) for entity in shown["results"][0]["entities"]]
    assert reply == {"model": shown["model"], "results": [{"entities": expected}]}


def test_the_model_that_it_trains_finds_the_same_entities(clone):
    port, [shown] = free_port(), map(json.loads, blocks("json"))
    script = "\n".join(commands("make install")).replace("--port 3001", f"--port {port}")
    with until_ready(script, cwd=clone, port=port):
        reply = ask(port)
    found, expected = (
        [(entity["text"], entity["label"]) for entity in side["results"][0]["entities"]]
        for side in (reply, shown)
    )
    assert found == expected
