import json

import typer

from surespan.cli.options import BundleArgument, DataOption, DeviceOption, JsonOption, RunArgument
from surespan.cli.tables import parity_tables
from surespan.pipelines import parity as pipeline


def parity(
    run: RunArgument,
    bundle: BundleArgument,
    data: DataOption,
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Compare each of a bundle's graphs with PyTorch. Exits with 1 unless each passes."""
    results = pipeline.parity(run, bundle, data=data, device=device, progress=True)
    passed = all(result.passed for result in results.values())
    if as_json:
        graphs = {precision: result.model_dump() for precision, result in results.items()}
        print(json.dumps({"passed": passed, "graphs": graphs}))
    else:
        print(parity_tables(results))
    if not passed:
        raise typer.Exit(1)
