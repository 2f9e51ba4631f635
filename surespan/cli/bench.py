import json
import statistics
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surespan.artifacts.builtin import DEFAULT
from surespan.cli.options import DataOption, DeviceOption, JsonOption, OverwriteOption
from surespan.eval.bench.contender import BASELINE
from surespan.formatting import counted, points, table
from surespan.pipelines import bench as pipeline

if TYPE_CHECKING:
    from surespan.eval.bench.in_process import Latency
    from surespan.eval.bench.over_http import Service


def bench(
    bundle: Annotated[str, typer.Argument(help="A bundle.")] = DEFAULT,
    data: DataOption = Path("samples/dev.jsonl"),
    run: Annotated[
        str | None,
        typer.Option(help="What the bundle was exported from. [default: its hub checkpoint]"),
    ] = None,
    sample: Annotated[int, typer.Option(help="How many of the data's texts to use.")] = 400,
    rounds: Annotated[int, typer.Option(help="Turns for each contender.")] = 3,
    peers: Annotated[bool, typer.Option(help="Also run transformers and other rivals.")] = True,
    optimum_python: Annotated[
        Path | None, typer.Option(help="The python of an environment with the [optimum] extra.")
    ] = None,
    http: Annotated[bool, typer.Option(help="Also load a server on loopback.")] = True,
    tune_on: Annotated[
        Path | None, typer.Option(help="A corpus to choose the peers' settings on, for --data.")
    ] = None,
    plot: Annotated[
        str | None, typer.Option(metavar="PATH", help="Write F1 against speed as SVG.")
    ] = None,
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
) -> None:
    """Time a bundle beside the transformers pipeline, on the same texts. Use an idle machine."""
    result = pipeline.bench(
        bundle,
        data=data,
        run=run,
        sample=sample,
        rounds=rounds,
        peers=peers,
        optimum_python=optimum_python,
        http=http,
        tune_on=tune_on,
        plot=plot,
        device=device,
        overwrite=overwrite,
    )
    if as_json:
        print(json.dumps(asdict(result)))
        return
    _print_contenders(result)
    ceiling = result.ceiling.sentences_per_cpu_second
    print(f"\nIf the model cost nothing, one worker would do {ceiling:.0f} sentences/s.")
    if result.http:
        _print_service(result.http)


def _print_contenders(result: pipeline.Benchmark) -> None:
    machine = result.machine
    baseline = result.contenders.get(BASELINE)
    hardware = ", ".join([machine["cpu"], *machine["vector_units"], *machine["gpus"]])
    threads = counted(machine["threads"], "thread")
    print(f"{counted(result.sentences, 'text')} on {result.provider}: {hardware}, {threads}")
    rows = [["", "sentences/s", "ratio", "p50 ms", "p99 ms", "peak MB", "F1", "batch", "outside %"]]
    for name, found in result.contenders.items():
        ratio = "-"
        if baseline:
            ratio = _with_range(found.ratios_to(baseline))
        rows.append(
            [
                name,
                f"{found.sentences_per_second:.1f}",
                ratio,
                f"{found.latency.p50_ms:.0f}",
                f"{found.latency.p99_ms:.0f}",
                f"{found.peak_mb:.0f}",
                points(found.f1),
                str(found.batch_size or "-"),
                points(found.share_outside_runtime),
            ]
        )
    print(table(rows))
    for name, found in result.contenders.items():
        if found.threads:
            print(f"{name}: fastest with {found.threads} of {threads}.")
        if best := result.contenders.get(f"{name}, effort best"):
            fast = result.contenders[f"{name}, effort fast"]
            print(
                f"Effort balanced has {_with_range(found.ratios_to(best))} times the speed of "
                f"best, and fast {_with_range(fast.ratios_to(best))}."
            )
        if found.batch_size is None:
            print(
                f"{name}, alone against batched: {'same' if found.same_spans_alone else 'OTHER'} "
                f"spans, and confidences within {found.largest_confidence_change:.1g}."
            )
    print(f"Ten times the text takes {result.tenfold_cost:.1f} times as long.")


def _with_range(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.1f}-{max(ratios):.1f})"


def _print_service(service: "Service") -> None:
    heads = ["requests/s", "per CPU second", "p50 ms", "p99 ms", "errors"]
    rows = [[f"HTTP, {service.precision}", *heads]]

    def add_row(name: str, rates: tuple[float, float], latency: "Latency", errors: str) -> None:
        figures = [*rates, latency.p50_ms, latency.p99_ms]
        rows.append([name, *(f"{figure:.1f}" for figure in figures), errors])

    rates = service.in_process_per_second, service.in_process_per_cpu_second
    add_row("in process", rates, service.in_process_latency, "-")
    for count, load in service.by_concurrency.items():
        rates = load.requests_per_second, load.requests_per_cpu_second
        add_row(f"concurrency {count}", rates, load.latency, str(load.errors))
    print(
        f"\n{table(rows)}\nReady in {service.ready_seconds:.1f} s, and the worker peaks at "
        f"{service.worker_peak_mb:.0f} MB. Beside a long request the slowest short one takes "
        f"{service.slowest_beside_long_ms:.0f} ms, with "
        f"{counted(service.errors_beside_long, 'error')}."
    )
