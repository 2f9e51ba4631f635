"""The record that describes one of ONNX Runtime's execution providers.

To add a provider, write its record in a module beside `cuda.py`, list it in `choice.GPU_PROVIDERS`,
and add its `device` to `base.Device`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from onnxruntime import InferenceSession

from surespan.backends.base import Device
from surespan.errors import GpuError, Problem


class Gpu(NamedTuple):
    """One card, with its memory in bytes, or 0 if that is not known."""

    name: str
    memory: int
    # CUDA's compute capability.
    capability: str | None = None
    # What keeps the provider from running on it.
    problem: Problem | None = None
    # The precisions of the provider that this card does not have.
    lacks: tuple[str, ...] = ()
    # Whether it is a driver that computes on the CPU, for tests.
    is_software: bool = False


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What a provider finds on this machine, without opening a session."""

    gpus: Sequence[Gpu] = ()
    # The driver, for people, and the newest CUDA that it runs.
    driver: str | None = None
    driver_cuda: str | None = None
    # Whether each library that the provider needs was found.
    libraries: Mapping[str, bool] = field(default_factory=dict)
    # What keeps it from every GPU. There is at least one if `gpus` is empty.
    problems: Sequence[Problem] = ()


@dataclass(frozen=True, kw_only=True)
class Provider:
    """What every provider states. The CPU needs no more."""

    is_gpu: ClassVar[bool] = False

    # The user's word for it, and ONNX Runtime's.
    device: Device
    name: str
    # The graphs that it runs, in the order that precision "auto" prefers.
    precisions: tuple[str, ...]
    # As `Stage` has them. A GPU with little memory gets smaller batches than this.
    max_batch_tokens: int
    max_padding_share: float

    def runnable(self, precisions: Collection[str]) -> list[str]:
        """Return those of `precisions` that it runs, the preferred one first."""
        return [precision for precision in self.precisions if precision in precisions]


@dataclass(frozen=True, kw_only=True)
class GpuProvider(Provider):
    """A provider for GPUs. All of them share the batching and the warm-up of `GpuStage`."""

    is_gpu: ClassVar[bool] = True

    # Whether device "auto" may choose it.
    is_automatic: bool
    survey: Callable[[], Survey]
    # Opens a graph on the GPU of that number, or raises GpuError. It never falls back to the CPU.
    open_session: Callable[[Path, int], InferenceSession]
    # These read an error that ONNX Runtime raised.
    is_out_of_memory: Callable[[BaseException], bool]
    explain_error: Callable[[BaseException], GpuError]
    # These only mean that there is no such GPU, so "auto" takes the CPU without a warning.
    expected_problems: tuple[Problem, ...] = ()
    # Held during each batch, by a provider whose sessions must not run at the same time.
    lock: AbstractContextManager[object] = field(default_factory=nullcontext)
