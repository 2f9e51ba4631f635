import json
from pathlib import Path
from typing import Annotated

import typer

from surespan.cli.options import BundleArgument, JsonOption, comma_list
from surespan.pipelines import build as pipeline


def build(
    model: BundleArgument,
    rules: Annotated[
        Path | None,
        typer.Option(
            envvar="SURESPAN_RULES", metavar="YAML", help="Rules to pack, with their name lists."
        ),
    ] = None,
    name: Annotated[str, typer.Option(help="The bento's name.")] = "surespan",
    extras: Annotated[
        list[str] | None,
        typer.Option(envvar="SURESPAN_EXTRAS", help="Any of gpu (CUDA), webgpu and ja (MeCab)."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a bento: the service, one model and its rules."""
    bento = pipeline.build(model, rules=rules, name=name, extras=comma_list(extras) or [])
    if as_json:
        print(json.dumps({"tag": bento.tag, "model": bento.model, "folder": str(bento.folder)}))
        return
    print(bento.tag)
    typer.echo(f"Its model is {bento.model}. Serve it with: bentoml serve {bento.tag}", err=True)
    if rules:
        typer.echo("Anyone who has it can read the rules, and any name list in them.", err=True)
