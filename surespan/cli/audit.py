from typing import Annotated

import typer

from surespan.backends.base import Device
from surespan.cli.options import OverwriteOption, SetOption
from surespan.config import parse_overrides
from surespan.formatting import counted, printable
from surespan.pipelines import audit as pipeline

_CONTEXT = 40


def audit(
    data: Annotated[str, typer.Argument(metavar="CORPUS", help="The labelled text to check.")],
    model: Annotated[
        str | None,
        typer.Option(help="An encoder, which has not learnt from it. [default: MiniLM-L6]"),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A .jsonl or .csv file, or .json for Label Studio."),
    ] = None,
    top: Annotated[int, typer.Option(min=0, help="How many to print.")] = 20,
    device: Annotated[Device | None, typer.Option(help="[default: auto]")] = None,
    other: SetOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Rank a corpus's likely mistakes: wrong labels, wrong edges and missed entities."""
    findings = pipeline.audit(
        data,
        out=out,
        model=model,
        settings=parse_overrides(other, device=device),
        overwrite=overwrite,
        progress=True,
    )
    for finding in findings[:top]:
        print(printable(f"{finding.score:.2f}  {finding.place}: {finding.advice()}"))
        around = finding.text[max(0, finding.start - _CONTEXT) : finding.end + _CONTEXT]
        print(f"      {printable(around)}")
    summary = f"The models differ from the labels in {counted(len(findings), 'place')}"
    if out:
        summary += f", which {out} lists"
    typer.echo(f"{summary}. Far down the list, most are the models' own mistakes.", err=True)
