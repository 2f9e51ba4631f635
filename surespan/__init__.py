"""Named-entity recognition with confidence scores that can be trusted."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from surespan.errors import GateError, InputError, SurespanError
from surespan.spans import Entity, Example, Span
from surespan.version import __version__

if TYPE_CHECKING:
    from surespan.extractor import Extractor
    from surespan.redaction import Redacted
else:

    def __getattr__(name: str) -> object:
        """Import these on first use, so that `surespan --help` need not wait for them."""
        modules = {"Extractor": "extractor", "Redacted": "redaction"}
        if name not in modules:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{modules[name]}"), name)


# ONNX Runtime would report to Microsoft. It reads this when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# `training`, `export`, `eval` and `serving` are top-level folders in the repository. A checkout
# links them in here and a wheel copies them, but by default git on Windows makes no links.
if not (Path(__file__).parent / "serving").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

__all__ = [
    "Entity",
    "Example",
    "Extractor",
    "GateError",
    "InputError",
    "Redacted",
    "Span",
    "SurespanError",
    "__version__",
]
