"""An upgrade of BentoML, uvicorn, Ray or transformers that moves a private name fails here."""

import ast
import pkgutil
import re
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.support import ROOT

COMPAT = ROOT / "serving" / "bentoml_compat.py"
IMPORTED = [
    f"{node.module}:{alias.name}"
    for node in ast.parse(COMPAT.read_text(encoding="utf-8")).body
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
]
# What we call on those, and the undocumented hooks that we override.
MEMBERS = [
    "bentoml._internal.configuration.containers:BentoMLContainer.model_store_dir.get",
    "bentoml._internal.configuration.containers:BentoMLContainer.prometheus_multiproc_dir.set",
    "bentoml._internal.utils.analytics.usage_stats:do_not_track.cache_clear",
    *(
        f"_bentoml_sdk.models:Model.{n}"
        for n in ("resolve", "to_info", "to_create_schema", "from_info")
    ),
    "_bentoml_sdk.models:BentoModel.stored",
    "bentoml._internal.context:trace_context.request_id",
    "bentoml:Model.create",
    "bentoml:Model.from_path",
    "bentoml:Service.openapi_spec",
    "bentoml:Service.to_asgi",
    "bentoml.images:Image.freeze",
    "ray._private.ray_constants:ENABLE_RAY_CLUSTER",
    "transformers:Trainer._load_scaler",
    "transformers:Trainer.get_resumed_dataloader",
]


@pytest.mark.parametrize("name", IMPORTED + MEMBERS)
def test_a_private_name_is_where_we_expect_it(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        library = re.match(r"_?([a-z]+)", name)[1]
        pytest.fail(
            f"{library} {metadata.version(library)} has moved {name} ({error}). Find its "
            "successor, or keep the bound in pyproject.toml below this version."
        )


def test_no_other_module_imports_a_private_name_of_bentoml():
    folders = ("surespan", "training", "export", "eval", "serving")
    private = re.compile(r"\b(bentoml\._|_bentoml_)")
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    assert [path for path in paths if private.search(path.read_text(encoding="utf-8"))] == [COMPAT]


@pytest.mark.parametrize("library", ["bentoml", "uvicorn", "ray", "transformers"])
def test_no_later_version_than_the_checked_one_is_allowed(library):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = [*project["dependencies"], *sum(project["optional-dependencies"].values(), [])]  # noqa: RUF017
    [allowed] = (r.specifier for r in map(Requirement, lines) if r.name == library)
    checked = Version(metadata.version(library))
    assert checked in allowed
    assert f"{checked.major}.{checked.minor + 1}" not in allowed
