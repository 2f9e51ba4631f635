"""What this machine will run a model on, and why not on its GPU."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import onnxruntime
from onnxruntime.datasets import get_example

from surespan.artifacts.folder import read_bundle
from surespan.artifacts.locate import Location, ModelName, locate
from surespan.backends.loading import open_model
from surespan.backends.onnx import cuda
from surespan.backends.onnx.choice import PREFERRED, open_gpu_backend
from surespan.backends.onnx.on_gpu import open_on_gpu
from surespan.backends.onnx.session import CPU_PROVIDER
from surespan.backends.references import reference_gap, reference_limit
from surespan.errors import BackendError, GpuError, InputError, Problem
from surespan.io.files import PathName, write_text
from surespan.io.outputs import check_output, marked

_REPORT = marked("doctor's report", rb"\A### .*\s+`surespan doctor BUNDLE --report FILE` on ")


@dataclass
class Diagnosis:
    """What `device="auto"` would choose. The fields after `problems` need a bundle."""

    device: Literal["cpu", "cuda"]
    provider: str
    onnxruntime: str
    # The newest CUDA that the driver runs.
    driver_cuda: str | None
    gpus: list[dict[str, Any]]
    libraries: dict[str, bool]
    problems: list[Problem] = field(default_factory=list)
    precision: str | None = None
    # The largest change in the bundle's reference logits, and the most that is allowed.
    reference_gap: float | None = None
    reference_limit: float | None = None
    can_run: bool = True

    def as_dict(self) -> dict[str, Any]:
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
    location = None if model is None else locate(model)
    if report and not location:
        raise InputError("--report measures a model. Name a bundle too.")
    if report and location:
        check_output(report, _REPORT, inputs=location.own_files(), overwrite=overwrite)
    cards, driver_cuda, problem = cuda.find_gpus()
    found = Diagnosis(
        device="cpu",
        provider=CPU_PROVIDER,
        onnxruntime=onnxruntime.__version__,
        driver_cuda=driver_cuda,
        gpus=[card._asdict() | {"capability": cuda.dotted(card.capability)} for card in cards],
        libraries=cuda.load_libraries() if cards else {},
    )
    found.problems += filter(None, [problem, cuda.library_problem() if cards else None])
    if not found.problems:
        problems = [_gpu_problem(number, card, location) for number, card in enumerate(cards)]
        found.problems += filter(None, problems)
        if not problems[0]:
            found.device, found.provider = "cuda", cuda.PROVIDER
    if location:
        _run_references(found, location)
        if report and found.can_run:
            from surespan.eval.bench.device_report import device_report

            write_text(Path(report), device_report(location, found.device))
    return found


def _gpu_problem(gpu: int, card: cuda.Card, location: Location | None) -> Problem | None:
    if card.problem:
        return card.problem
    try:
        if location:
            manifest = read_bundle(location)
            precision = next(own for own in PREFERRED["cuda"] if own in manifest.graphs)
            graph = location.folder / manifest.graphs[precision][manifest.head]
            open_gpu_backend(graph, precision, window=manifest.window.size, gpu=gpu)
        else:
            open_on_gpu(Path(get_example("sigmoid.onnx")), gpu)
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
