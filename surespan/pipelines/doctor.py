"""What this machine will run a model on, and why not on its GPU."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import onnxruntime
from onnxruntime.datasets import get_example

from surespan.artifacts.folder import read_bundle
from surespan.artifacts.locate import Location, ModelName, locate
from surespan.backends.base import Device, unusable_device
from surespan.backends.loading import open_model
from surespan.backends.onnx.choice import gpu_providers
from surespan.backends.onnx.on_cpu import CPU
from surespan.backends.onnx.on_gpu import open_gpu_stage
from surespan.backends.onnx.provider import GpuProvider
from surespan.backends.references import reference_gap, reference_limit
from surespan.errors import BackendError, GpuError, InputError, Problem, check_choice
from surespan.io.files import PathName, write_text
from surespan.io.outputs import check_output, marked

_REPORT = marked("doctor's report", rb"\A### .*\s+`surespan doctor BUNDLE --report FILE` on ")


@dataclass
class Diagnosis:
    """What a setting of `device` would run on. The fields after `problems` need a bundle."""

    device: Device
    provider: str
    onnxruntime: str
    # The driver in words, and the newest CUDA that it runs.
    driver: str | None = None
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
    model: ModelName | None = None,
    *,
    device: Device = "auto",
    report: PathName | None = None,
    overwrite: bool = False,
) -> Diagnosis:
    """Examine the driver, the GPUs and CUDA's libraries, and run a bundle's reference batch.

    Args:
        model: A bundle. With none, a tiny graph shows whether the GPU opens.
        device: What to examine. One that is named and cannot be used raises InputError.
        report: A Markdown file for the bundle's parity and throughput on this machine.
        overwrite: Whether `report` may replace a file that is no such report.
    """
    check_choice("device", device, get_args(Device))
    if model is None:
        if report:
            raise InputError("--report measures a model. Name a bundle too.")
        return _examine_machine(device, None)

    bundle = locate(model)
    if report:
        check_output(report, _REPORT, inputs=bundle.model_files(), overwrite=overwrite)
    found = _examine_machine(device, bundle)
    _run_references(found, bundle)
    if report and found.can_run:
        # Without a report, the diagnosis need not wait for the benchmark's imports.
        from surespan.eval.bench.device_report import device_report

        write_text(Path(report), device_report(bundle, found.device))
    return found


def _examine_machine(device: Device, bundle: Location | None) -> Diagnosis:
    """Try the providers that a device stands for, up to the first that runs on its GPU 0."""
    found = Diagnosis(device=CPU.device, provider=CPU.name, onnxruntime=onnxruntime.__version__)
    for provider in gpu_providers(device):
        survey = provider.survey()
        found.driver = found.driver or survey.driver
        found.driver_cuda = found.driver_cuda or survey.driver_cuda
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
    if device not in ("auto", found.device):
        raise unusable_device(device, str(found.problems[0]))
    return found


def _try_gpu(provider: GpuProvider, gpu: int, bundle: Location | None) -> Problem | None:
    """Open the bundle's last stage on a GPU, or else a tiny graph, and say what goes wrong."""
    try:
        if bundle:
            manifest = read_bundle(bundle)
            graphs = {}
            for precision, files in manifest.graphs.items():
                graphs[precision] = bundle.folder / files[manifest.stages[-1].graph]
            open_gpu_stage(provider, graphs, window=manifest.window.size, gpu=gpu)
        else:
            provider.open_session(Path(get_example("sigmoid.onnx")), gpu)
    except GpuError as error:
        return Problem(f"on GPU {gpu}, {error.problem.cause}", error.problem.remedy)
    return None


def _run_references(found: Diagnosis, location: Location) -> None:
    """Run the reference batch in the precision that loading would choose."""
    read_bundle(location)
    problem = _reference_problem(found, location, "auto")
    if problem and found.precision == "fp16" and found.device != "cpu":
        found.problems.append(Problem(problem.cause, "fp32 runs in its place"))
        problem = _reference_problem(found, location, "fp32")
    if problem:
        found.can_run = False
        found.problems.append(problem)


def _reference_problem(found: Diagnosis, location: Location, precision: str) -> Problem | None:
    try:
        manifest, _, backend = open_model(location, device=found.device, precision=precision)
        found.precision = precision = backend.precision
        found.reference_gap = gap = reference_gap(manifest, backend)
        found.reference_limit = limit = reference_limit(manifest, precision)
        if gap <= limit:
            return None
        cause = f"the reference logits move by {gap:.3g} in {precision}, over the limit {limit:.3g}"
    except BackendError as error:
        cause = f"the reference batch fails: {str(error).rstrip('.')}"
    return Problem(cause, "Choose another precision or device, or export the bundle again here")
