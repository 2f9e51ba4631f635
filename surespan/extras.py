"""Optional dependencies: what is installed, and which extra brings what is not."""

from importlib import metadata
from importlib.util import find_spec

from surespan.errors import InputError
from surespan.version import __version__

_RECORDED = (
    "numpy",
    "onnx",
    "onnxruntime",
    "onnxruntime-ep-webgpu",
    "onnxruntime-gpu",
    "onnxscript",
    "optimum-onnx",
    "regex",
    "tokenizers",
    "torch",
    "transformers",
)


def require(*modules: str, extra: str | None, purpose: str) -> None:
    """Raise InputError, with the command that installs it, if a module is missing.

    Args:
        modules: Top-level modules, none of which is imported here.
        extra: The extra of surespan that brings them, or None if none does.
        purpose: What needs them, as the subject of the message.
    """
    missing = [module for module in modules if find_spec(module) is None]
    if not missing:
        return
    problem = f"{purpose} needs {', '.join(missing)}, which this environment lacks"
    if extra:
        remedy = f"Install the [{extra}] extra: pip install '.[{extra}]' in surespan's folder."
        raise InputError(f"{problem}. {remedy}")
    raise InputError(f"{problem}: pip install {' '.join(missing)}")


def library_versions() -> dict[str, str]:
    """Return the installed versions of the libraries that can change an answer."""
    versions = {"surespan": __version__}
    for name in _RECORDED:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return versions
