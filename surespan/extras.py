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


def require(*modules: str, extra: str | None, purpose: str) -> None:
    """Fail unless every top-level module is present. `extra` is the extra that brings them."""
    if missing := [module for module in modules if find_spec(module) is None]:
        remedy = f": pip install {' '.join(missing)}"
        if extra:
            remedy = (
                f". Install the [{extra}] extra: pip install '.[{extra}]' in surespan's folder."
            )
        raise InputError(
            f"{purpose} needs {', '.join(missing)}, which this environment lacks{remedy}"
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
