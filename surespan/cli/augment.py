import json
from dataclasses import asdict
from typing import Annotated

import typer

from surespan.cli.options import DeviceOption, JsonOption, OverwriteOption, SetOption, comma_list
from surespan.config import parse_overrides, validated
from surespan.formatting import counted
from surespan.pipelines import augment as pipeline
from surespan.training.config import AugmentConfig


def augment(
    data: Annotated[
        str, typer.Argument(metavar="CORPUS", help="Training data, never dev or test.")
    ],
    method: Annotated[
        list[str], typer.Option(help="lwtr, mr, sr, melm or case, or several: mr,sr.")
    ],
    out: Annotated[
        str,
        typer.Option(
            metavar="PATH", help="A .jsonl, .json or .conll file, with the originals first."
        ),
    ],
    size: Annotated[float | None, typer.Option(help="The output's size. [default: 1.5]")] = None,
    rate: Annotated[float | None, typer.Option(help="Chance of a swap. [default: 0.5]")] = None,
    seed: Annotated[int | None, typer.Option(help="[default: 0]")] = None,
    perplexity: Annotated[
        bool, typer.Option("--perplexity", help="Score the old and the new texts with GPT-2.")
    ] = False,
    perplexity_model: Annotated[
        str | None, typer.Option(help="Score them with this causal language model.")
    ] = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
    other: SetOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a corpus together with new examples made from it."""
    values = parse_overrides(
        other, augment=comma_list(method), augment_size=size, augment_rate=rate, seed=seed
    )
    config = validated(AugmentConfig, {"device": device, **values}, what="augmenting settings")
    if perplexity and not perplexity_model:
        perplexity_model = pipeline.PERPLEXITY_MODEL
    result = pipeline.augment(
        data,
        config,
        out=out,
        perplexity_model=perplexity_model,
        overwrite=overwrite,
        progress=True,
    )
    if as_json:
        print(json.dumps(asdict(result)))
        return
    counts = f"{counted(result.original, 'example')} and {counted(result.new, 'new one')}"
    typer.echo(f"Wrote {out}: {counts}.", err=True)
    for kind, value in [("original", result.original_perplexity), ("new", result.new_perplexity)]:
        if value is not None:
            typer.echo(f"Perplexity of the {kind} texts: {value:.1f}.", err=True)
