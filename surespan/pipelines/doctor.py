"""What this machine will run a model on, and why not on its GPU."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnxruntime
from onnxruntime.datasets import get_example

from surespan.artifacts.folder import read_bundle
from surespan.artifacts.locate import Location, ModelName, locate
from surespan.backends.base import Device
from surespan.backends.loading import open_model
from surespan.backends.onnx.choice import gpu_providers
from surespan.backends.onnx.on_cpu import CPU
from surespan.backends.onnx.on_gpu import open_gpu_stage
from surespan.backends.onnx.provider import GpuProvider
from surespan.backends.references import reference_gap, reference_limit
from surespan.errors import BackendError, GpuError, InputError, Problem
from surespan.io.files import PathName, write_text
from surespan.io.outputs import check_output, marked

_REPORT = marked("doctor's report", rb"\A### .*\s+`surespan doctor BUNDLE --report FILE` on ")


@dataclass
class Diagnosis:
    """What `device="auto"` would choose. The fields after `problems` need a bundle."""

    device: Device
    provider: str
    onnxruntime: str
    # The newest CUDA that the driver runs.
    driver_cuda: str | None = None
    gpus: list[dict[str, Any]] = field(default_factory=list)
    libraries: dict[str, bool] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    precision: str | None = None
    # The largest change in the bundle's reference logits, and the most that is allowed.
    reference_gap: float | None = None
    reference_limit: float | None = None
    can_run: bool = True

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return vars(self) | {"problems": [problem._asdict() for problem in self.problems]}


def doctor(
    model: ModelName | None = None, *, report: PathName | None = None, overwrite: bool = False
) -> Diagnosis:
    """Examine the driver, the GPUs and CUDA's libraries, and run a bundle's reference batch.

    Args:
        model: A bundle. With none, a tiny graph shows whether CUDA opens.
        report: A Markdown file for the bundle's parity and throughput on this machine.
        overwrite: Whether `report` may replace a file that is no such report.
    """
    if model is None:
        if report:
            raise InputError("--report measures a model. Name a bundle too.")
        return _examine_machine(None)

    bundle = locate(model)
    if report:
        check_output(report, _REPORT, inputs=bundle.model_files(), overwrite=overwrite)
    found = _examine_machine(bundle)
    _run_references(found, bundle)
    if report and found.can_run:
        # Without a report, the diagnosis need not wait for the benchmark's imports.
        from surespan.eval.bench.device_report import device_report

        write_text(Path(report), device_report(bundle, found.device))
    return found


def _examine_machine(bundle: Location | None) -> Diagnosis:
    """Try the providers as device "auto" does, up to the first that runs on its GPU 0."""
    found = Diagnosis(device=CPU.device, provider=CPU.name, onnxruntime=onnxruntime.__version__)
    for provider in gpu_providers("auto"):
        survey = provider.survey()
        found.driver_cuda = found.driver_cuda or survey.driver_version
        found.libraries.update(survey.libraries)
        for gpu in survey.gpus:
            found.gpus.append(
                {"name": gpu.name, "memory": gpu.memory, "capability": gpu.capability}
            )
        if survey.problems:
            found.problems.extend(survey.problems)
            continue
        for number, gpu in enumerate(survey.gpus):
            problem = gpu.problem or _try_gpu(provider, number, bundle)
            if problem:
                found.problems.append(problem)
            elif number == 0:
                found.device = provider.device
                found.provider = provider.name
        if found.device == provider.device:
            break
    return found


def _try_gpu(provider: GpuProvider, gpu: int, bundle: Location | None) -> Problem | None:
    """Open the bundle's last stage on a GPU, or else a tiny graph, and say what goes wrong."""
    try:
        if bundle:
            manifest = read_bundle(bundle)
            precision = provider.runnable(manifest.graphs)[0]
            graph = bundle.folder / manifest.graphs[precision][manifest.stages[-1].graph]
            open_gpu_stage(provider, graph, precision, window=manifest.window.size, gpu=gpu)
        else:
            provider.open_session(Path(get_example("sigmoid.onnx")), gpu)
    except GpuError as error:
        return Problem(f"on GPU {gpu}, {error.problem.cause}", error.problem.remedy)
    return None


def _run_references(found: Diagnosis, location: Location) -> None:
    read_bundle(location)
    try:
        manifest, _, backend = open_model(location, device=found.device, precision="auto")
        found.precision = precision = backend.precision
        found.reference_gap = gap = reference_gap(manifest, backend)
        found.reference_limit = limit = reference_limit(manifest, precision)
        if gap <= limit:
            return
        cause = f"the reference logits move by {gap:.3g} in {precision}, over the limit {limit:.3g}"
    except BackendError as error:
        cause = f"the reference batch fails: {str(error).rstrip('.')}"
    found.can_run = False
    remedy = "Choose another precision or device, or export the bundle again here"
    found.problems.append(Problem(cause, remedy))
