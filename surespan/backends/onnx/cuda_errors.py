"""What an error of ONNX Runtime's CUDA provider means. Its cause stands after pages of C++."""

import re

from surespan.errors import DeviceLostError, GpuError, Problem, first_line

GPU_EXTRA = "Install the [gpu] extra: pip install '.[gpu]' in surespan's folder"

_OUT_OF_MEMORY = re.compile(r"Failed to allocate|out of memory|ALLOC_FAILED|Available memory of")
_FAILURE = re.compile(r"(?:CUDA|CUBLAS|CUDNN|CURAND) (?:failure|error) (\w+):? ?([^;\n]*)")
# After these, every call in the process fails: a bad address, an assertion, ECC and the like.
_STICKY = {
    "214",
    "220",
    "700",
    "702",
    "709",
    "710",
    "714",
    "715",
    "716",
    "717",
    "718",
    "719",
    "999",
}
_BUSY = "46"
_MISSING_LIBRARY = re.compile(r"(?i)cannot open shared object|failed to load|cudnn is unavail")
_STICKY_NAME = re.compile(r"cudaError(?:Illegal|Launch(?:Failure|Timeout)|ECC|Assert|Misaligned)")


def is_out_of_memory(error: BaseException) -> bool:
    return _OUT_OF_MEMORY.search(str(error)) is not None


def explain_error(error: BaseException) -> GpuError:
    """Turn an error of ONNX Runtime into one with its cause and a remedy."""
    if is_out_of_memory(error):
        remedy = "Free some (nvidia-smi shows who holds it), or run fewer workers on this GPU"
        return GpuError(Problem("the GPU is out of memory", remedy))
    failure = _FAILURE.search(str(error))
    cause = failure[0].strip() if failure else first_line(error)
    if failure and (failure[1] in _STICKY or _STICKY_NAME.match(failure[1])):
        remedy = "Start the process again, and look for Xid errors in the kernel's log"
        return DeviceLostError(Problem(f"the GPU's context is lost ({cause})", remedy))
    if failure and failure[1] == _BUSY:
        remedy = "Run one worker on it, or set its compute mode to DEFAULT with nvidia-smi"
        return GpuError(Problem(f"another process has the GPU to itself ({cause})", remedy))
    if _MISSING_LIBRARY.search(str(error)):
        return GpuError(Problem(f"a CUDA library is missing ({cause})", GPU_EXTRA))
    return GpuError(Problem(f"CUDA failed ({cause})", "`surespan doctor` checks this machine"))
