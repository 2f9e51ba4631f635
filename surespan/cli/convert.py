from typing import Annotated

import typer

from surespan.cli.options import OverwriteOption
from surespan.corpus.splits import parse_shares
from surespan.corpus.writing import OutputFormat
from surespan.formatting import counted
from surespan.pipelines import convert as pipeline


def convert(
    source: Annotated[
        str,
        typer.Argument(
            metavar="CORPUS", help="Any format. Options follow the name: a.csv::word=2,tag=3"
        ),
    ],
    out: Annotated[
        str,
        typer.Option(
            metavar="PATH", help="A .jsonl, .json or .conll file; with --split, a folder."
        ),
    ],
    to: Annotated[OutputFormat | None, typer.Option(help="[default: by the name of --out]")] = None,
    split: Annotated[
        str | None, typer.Option(help="Shares of train, dev and test, as 8:1:1 or 9:1.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Decides the split.")] = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a corpus as JSON or CoNLL, whole or split by document."""
    shares = None if split is None else parse_shares(split)
    parts = pipeline.convert(source, out=out, to=to, split=shares, seed=seed, overwrite=overwrite)
    for path, part in parts.items():
        examples = counted(len(part.examples), "example")
        entities = counted(part.labels.total(), "entity", "entities")
        typer.echo(f"Wrote {path}: {examples}, {entities}.", err=True)
