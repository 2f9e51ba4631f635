"""Choosing the execution provider and the precision."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path

from surespan.backends.base import Device, Stage, unusable_device
from surespan.backends.onnx.cuda import CUDA
from surespan.backends.onnx.on_cpu import CPU, CpuStage
from surespan.backends.onnx.on_gpu import open_gpu_stage
from surespan.backends.onnx.provider import GpuProvider, Provider
from surespan.backends.onnx.webgpu import WEBGPU
from surespan.errors import GpuError

logger = logging.getLogger(__name__)

# In the order in which device "auto" tries them.
GPU_PROVIDERS = (CUDA, WEBGPU)


def gpu_providers(device: Device) -> list[GpuProvider]:
    """Return the GPU providers that `device` stands for, best first. For "cpu" there is none."""
    if device == "auto":
        return [provider for provider in GPU_PROVIDERS if provider.is_automatic]
    return [provider for provider in GPU_PROVIDERS if provider.device == device]


def choose_provider(device: Device, precision: str = "auto", *, has_gpu: bool = False) -> Provider:
    """Return the provider that a setting means, without a look at this machine.

    Args:
        device: A device that is named gives its provider, whatever the other arguments are.
        precision: For "auto", what the provider must be able to run.
        has_gpu: For "auto", whether the machines that will run the model have a GPU.
    """
    for provider in gpu_providers(device):
        if device != "auto" or (has_gpu and precision in ("auto", *provider.precisions)):
            return provider
    return CPU


def runs_precision(device: Device, precision: str) -> bool:
    """Tell whether a device runs graphs of this precision. Either may be "auto"."""
    return precision in ("auto", *choose_provider(device).precisions)


def precisions_here(device: Device) -> list[str]:
    """Return the precisions that a device runs on this machine, the preferred one first."""
    provider = choose_provider(device)
    lacks: tuple[str, ...] = ()
    if isinstance(provider, GpuProvider) and (gpus := provider.survey().gpus):
        lacks = gpus[0].lacks
    return [precision for precision in provider.precisions if precision not in lacks]


def count_gpus(device: Device = "auto", precision: str = "auto") -> int:
    """Count the GPUs here that can run under this setting, from number 0 to the first that cannot.

    Args:
        device: With "cpu" there are none.
        precision: With one that is for CPUs there are none.
    """
    for provider in gpu_providers(device):
        if precision not in ("auto", *provider.precisions):
            continue
        survey = provider.survey()
        if survey.problems:
            continue
        for number, gpu in enumerate(survey.gpus):
            if gpu.problem:
                return number
        return len(survey.gpus)
    return 0


def gpu_names(device: Device = "auto") -> list[str]:
    """Name the GPUs of this machine that a device stands for, whether or not they can be used."""
    names: list[str] = []
    for provider in gpu_providers(device):
        names.extend(gpu.name for gpu in provider.survey().gpus)
    return names


def check_device(device: Device) -> None:
    """Raise InputError now, before any long work, if a GPU is asked for and plainly missing."""
    if device == "auto":
        return
    for provider in gpu_providers(device):
        survey = provider.survey()
        if survey.problems:
            raise unusable_device(device, str(survey.problems[0]))
        if all(gpu.problem for gpu in survey.gpus):
            raise unusable_device(device, str(survey.gpus[0].problem))


def open_graph(graphs: Mapping[str, Path], *, device: Device, window: int, gpu: int = 0) -> Stage:
    """Open the preferred one of a stage's graphs, on the best device that really runs it.

    Args:
        graphs: The files to choose from, by precision.
        device: Only "auto" falls back to the CPU, with a warning if a GPU is there and unusable.
        window: The most pieces in a row.
        gpu: The number of the GPU.

    Raises:
        InputError: If a device that was named cannot be used.
    """
    for provider in gpu_providers(device):
        if not provider.runnable(graphs):
            if device != "auto":
                raise unusable_device(device, _only_for_cpus(graphs))
            continue
        try:
            return open_gpu_stage(provider, graphs, window=window, gpu=gpu)
        except GpuError as error:
            if device != "auto":
                raise unusable_device(device, str(error.problem)) from error
            if error.problem not in provider.expected_problems:
                logger.warning("Running on the CPU: %s.", error.problem)
    fastest = CPU.runnable(graphs)[0]
    return CpuStage(graphs[fastest], fastest)


def _only_for_cpus(precisions: Collection[str]) -> str:
    return f"precision {CPU.runnable(precisions)[0]} is for CPUs. Choose precision auto"
