"""The provider for CPUs, and its stage."""

import logging
import sys
import tempfile
from pathlib import Path

from onnxruntime import InferenceSession, __version__
from packaging.version import Version

from surespan.backends.base import Output
from surespan.backends.onnx.cpus import inference_threads, return_freed_memory
from surespan.backends.onnx.provider import Provider
from surespan.backends.onnx.session import CPU_PROVIDER, Inputs, OnnxStage, open_session
from surespan.errors import BackendError

logger = logging.getLogger(__name__)

# Windows cannot delete a file that is mapped. ONNX Runtime 1.23 crashes on packed weights, and
# those up to 1.32 are untested.
_CAN_SHARE = sys.platform != "win32" and Version(__version__) >= Version("1.32")

CPU = Provider(
    device="cpu",
    name=CPU_PROVIDER,
    # It runs fp16 only when asked to, and slowly.
    precisions=("int8", "fp32", "fp16"),
    # More is no faster on a core, and a new request has to wait for the batches in progress.
    max_batch_tokens=128,
    max_padding_share=0.1,
)


class CpuStage(OnnxStage):
    """Runs on a CPU. A session's threads are fixed, so single-thread batches get a second one."""

    def __init__(self, graph: Path, precision: str) -> None:
        self.parallel_batches = inference_threads()
        sessions = _open_sharing_weights(graph, sorted({1, self.parallel_batches}))
        super().__init__(CPU, sessions[-1], precision)
        self._single_thread_session = sessions[0]
        return_freed_memory()

    def _run(self, inputs: Inputs, single_thread: bool) -> Output:
        session = self._single_thread_session if single_thread else self._session
        return Output(*session.run(self._output_names, inputs))


def _open_sharing_weights(graph: Path, thread_counts: list[int]) -> list[InferenceSession]:
    """Open a session for each count. Each packs a copy of the weights, unless it can map a file."""
    if len(thread_counts) == 1 or not _CAN_SHARE:
        return _open_sessions(graph, thread_counts)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            packed = Path(scratch, graph.name)
            open_session(graph, [CPU_PROVIDER], save_packed=packed)
            return _open_sessions(packed, thread_counts)
    except (OSError, BackendError) as error:
        sessions = _open_sessions(graph, thread_counts)
        logger.warning("The weights are held twice, as TMPDIR cannot take them: %s", error)
        return sessions


def _open_sessions(graph: Path, thread_counts: list[int]) -> list[InferenceSession]:
    return [open_session(graph, [CPU_PROVIDER], threads=count) for count in thread_counts]
