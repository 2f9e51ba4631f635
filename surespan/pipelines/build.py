"""A bundle and its rules to a bento, from the installed package."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from surespan.artifacts.folder import read_bundle
from surespan.artifacts.locate import ModelName, locate
from surespan.artifacts.requirements import SERVING_EXTRAS
from surespan.artifacts.store import check_store_name, ensure_stored
from surespan.errors import InputError, check_choice
from surespan.io.files import PathName
from surespan.rules import Rules

# A name of its own, so that a build never moves a `latest` that a server follows.
_STORE_NAME = "surespan-packed"
# As the checkout's bentofile.yaml. The service itself says what else goes in.
_BENTOFILE = {"service": "surespan.serving.service:Surespan", "include": []}


@dataclass(frozen=True)
class BuiltBento:
    """A bento in BentoML's store.

    Attributes:
        tag: What `bentoml serve`, `export` and `containerize` take.
        model: The tag of the model version that it serves.
        folder: Its files.
    """

    tag: str
    model: str
    folder: Path


def build(
    model: ModelName,
    *,
    rules: PathName | None = None,
    name: str = "surespan",
    extras: Sequence[str] = (),
) -> BuiltBento:
    """Make a bento that holds surespan, one version of a model and, if given, rules.

    Args:
        model: A built-in name, a bundle or a tag in BentoML's model store.
        rules: A YAML file. It is packed with the terms of every list that it names.
        name: The bento's name.
        extras: `gpu` adds the CUDA libraries to its requirements, `webgpu` that provider, and `ja`
            MeCab. A model that needs MeCab gets it anyway.
    """
    # Here, as it takes a second to import.
    import bentoml

    check_store_name(name, kind="bento")
    for extra in extras:
        check_choice("the extra", extra, SERVING_EXTRAS)
    location = locate(model)
    manifest = read_bundle(location)
    rules_path = ""
    if rules is not None:
        Rules.read(rules).check_labels(manifest.labels)
        rules_path = str(Path(rules).expanduser().absolute())
    model_tag = ensure_stored(location, _STORE_NAME)

    tag = bentoml.Tag(name, None).make_new_version()
    settings = {
        "SURESPAN_MODEL": model_tag,
        "SURESPAN_RULES": rules_path,
        "SURESPAN_EXTRAS": ",".join(extras),
        "BENTOML_DO_NOT_TRACK": "true",
    }
    _run_bentoml_build(name, str(tag.version), settings)
    return BuiltBento(str(tag), model_tag, Path(bentoml.get(tag).path))


def _run_bentoml_build(name: str, version: str, settings: dict[str, str]) -> None:
    """Build in another process, since the service reads its settings once, as it is imported."""
    environment = os.environ | settings
    if home := environment.get("BENTOML_HOME"):
        environment["BENTOML_HOME"] = str(Path(home).expanduser().absolute())
    with tempfile.TemporaryDirectory() as context:
        Path(context, "bentofile.yaml").write_text(yaml.safe_dump(_BENTOFILE), encoding="utf-8")
        options = ["--name", name, "--version", version]
        done = subprocess.run(
            [sys.executable, "-m", "bentoml", "build", *options],
            cwd=context,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    if done.returncode:
        said = done.stdout.decode(errors="replace").strip()
        last_line = said.rpartition("\n")[2]
        raise InputError(f"`bentoml build` failed: {last_line}")
