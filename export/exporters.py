"""The exporters to choose from. Importing this imports none of them."""

from importlib import metadata
from importlib.util import find_spec
from typing import Any, Literal

from surespan.errors import InputError
from surespan.extras import require

Exporter = Literal["transformers", "optimum"]

# One protobuf message holds at most 2 GiB.
_LARGEST_SINGLE_FILE = 2_000_000_000


def require_exporter(exporter: Exporter) -> None:
    """Raise InputError unless this exporter is known, and its libraries are installed."""
    if exporter == "optimum":
        purpose = "--exporter optimum, which needs a virtual environment of its own,"
        require("torch", "optimum", "onnx", "onnx_ir", extra="optimum", purpose=purpose)
    elif exporter != "transformers":
        raise InputError(f"exporter {exporter!r} is unknown. Choose transformers or optimum.")
    elif find_spec("optimum") and metadata.version("transformers").startswith("4."):
        raise InputError(
            "the default exporter needs transformers 5, and optimum holds it at 4 here. Add "
            "--exporter optimum, or install the [train] extra in another virtual environment."
        )
    else:
        needed = ("torch", "transformers", "onnx", "onnxscript")
        require(*needed, extra="train", purpose="exporting")


def needs_external_data(model: Any) -> bool:
    """Tell whether the weights must go into a file beside the graph."""
    return bool(sum(weight.nbytes for weight in model.parameters()) > _LARGEST_SINGLE_FILE)
