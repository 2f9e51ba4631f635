"""Running a Dockerfile's steps without Docker, with its absolute paths moved under one folder.

The base image's Python is this machine's. An instruction that is not known here is an error.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

from tests.support import ROOT

_IMAGE_PATHS = re.compile(r"(?<![\w/.])/(?=(?:opt|src|model|tmp)\b)")


@dataclass
class Stage:
    environment: dict
    folder: Path
    arguments: dict = field(default_factory=dict)
    # USER, CMD and the others that only describe the image, as written.
    described: dict = field(default_factory=dict)

    def command(self, instruction):
        text = self.described[instruction]
        return json.loads(text[text.index("[") :])


def read_stages():
    """Each stage's base, and its instructions as (name, text)."""
    stages = {}
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        name, _, text = line.partition(" ")
        if name == "FROM":
            base, _, stage = text.split()
            stages[stage] = (base, [])
        elif line and not line.startswith("#"):
            stages[stage][1].append((name, text))
    return stages


def replay(target, root):
    stages, done = read_stages(), {}

    def build(name):
        if name not in stages:
            python = Path(sys.base_prefix, "bin")
            inherited = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
            return Stage({**inherited, "PATH": f"{python}:{os.defpath}"}, root)
        if name not in done:
            base, instructions = stages[name]
            parent = build(base)
            stage = replace(
                parent, environment={**parent.environment}, described={**parent.described}
            )
            for instruction, text in instructions:
                _step(stage, instruction, _IMAGE_PATHS.sub(f"{root}/", text), build)
            done[name] = stage
        return done[name]

    (root / "tmp").mkdir()
    return build(target)


def _step(stage, instruction, text, build):
    if instruction in ("ENV", "ARG"):
        pairs = shlex.split(Template(text).substitute(stage.environment))
        values = dict(pair.split("=", 1) for pair in pairs)
        if instruction == "ENV":
            stage.environment |= values
        else:
            stage.arguments = stage.arguments | values
    elif instruction == "WORKDIR":
        stage.folder = Path(text)
        stage.folder.mkdir()
    elif (instruction, text) == ("COPY", ". ."):
        _copy_context(stage.folder)
    elif instruction == "COPY":
        # All stages share the folder, so what stays in its place needs no copy.
        origin, source, target = text.split()
        built = build(origin.removeprefix("--from="))
        assert source == target and Path(source).is_dir()  # noqa: PT018
        shutil.rmtree(built.folder)
    elif instruction == "RUN":
        environment = stage.environment | stage.arguments
        subprocess.run(["sh", "-c", text], cwd=stage.folder, env=environment, check=True)
    else:
        assert instruction in ("USER", "EXPOSE", "HEALTHCHECK", "ENTRYPOINT", "CMD")
        stage.described[instruction] = text


def _copy_context(folder):
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=ignored)
        else:
            shutil.copy(ROOT / name, folder)
