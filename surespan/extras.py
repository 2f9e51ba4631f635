"""Optional dependencies: what is installed, and which extra brings what is not."""

from importlib import metadata
from importlib.util import find_spec

from surespan.errors import InputError
from surespan.version import __version__

_RECORDED = (
    "numpy",
    "onnx",
    "onnxruntime",
    "onnxruntime-gpu",
    "onnxscript",
    "optimum-onnx",
    "regex",
    "tokenizers",
    "torch",
    "transformers",
)


def require(*modules: str, extra: str, purpose: str) -> None:
    """Fail with the name of the extra to install unless every top-level module is present."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f"{purpose} needs {', '.join(missing)}, which this environment lacks. Install the "
            f"[{extra}] extra: pip install '.[{extra}]' in surespan's folder."
        )


def require_package(name: str, *, purpose: str) -> None:
    """Fail with the command to install a package that no extra brings, unless it is present."""
    if find_spec(name) is None:
        raise InputError(
            f"{purpose} needs {name}, which this environment lacks: pip install {name}"
        )


def library_versions() -> dict[str, str]:
    """The installed versions of the libraries that can change an answer."""
    versions = {"surespan": __version__}
    for name in _RECORDED:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return versions
