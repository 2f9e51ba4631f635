import os
from pathlib import Path
from typing import Annotated

import typer

from surespan.backends.base import Device
from surespan.confidence.efforts import Effort


def serve(
    bundles: Annotated[
        list[str] | None,
        typer.Argument(
            envvar="SURESPAN_MODEL",
            metavar="[[NAME=]BUNDLE]...",
            help="Folders or BentoML tags. [default: default]",
        ),
    ] = None,
    host: Annotated[
        str,
        typer.Option(
            help="Other machines need 0.0.0.0, with SURESPAN_API_KEY or SURESPAN_PUBLIC=true set."
        ),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="BENTOML_PORT", min=1, max=65535)] = 3000,
    precision: Annotated[
        str, typer.Option(envvar="SURESPAN_PRECISION", help="Which of its graphs to run.")
    ] = "auto",
    effort: Annotated[
        Effort, typer.Option(envvar="SURESPAN_EFFORT", help="How many of its stages may run.")
    ] = "balanced",
    device: Annotated[Device, typer.Option(envvar="SURESPAN_DEVICE")] = "auto",
    rules: Annotated[
        Path | None,
        typer.Option(
            envvar="SURESPAN_RULES",
            metavar="YAML",
            help="Patterns, name lists and terms never to report.",
        ),
    ] = None,
    watch: Annotated[
        bool,
        typer.Option(envvar="SURESPAN_WATCH", help="Take up a replaced folder or a moved tag."),
    ] = False,
) -> None:
    """Serve bundles over HTTP, as `SURESPAN_MODEL=BUNDLE bentoml serve` does."""
    # Imported here, so that other commands start without the server's libraries.
    from surespan.serving.launch import launch

    # Typer cuts the variable at spaces, which a path may have.
    variable = os.environ.get("SURESPAN_MODEL", "")
    named = bundles or []
    if named and named == variable.split():
        named = [variable]
    launch(
        named,
        host=host,
        port=port,
        precision=precision,
        effort=effort,
        device=device,
        rules=rules,
        watch=watch,
    )
