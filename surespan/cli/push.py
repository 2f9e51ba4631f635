from typing import Annotated

import typer

from surespan.cli.options import OverwriteOption
from surespan.pipelines import push as pipeline


def push(
    model: Annotated[str, typer.Argument(help="A run, a bundle or a BentoML tag.")],
    repo: Annotated[str, typer.Argument(help="A repository on the hub, such as acme/ner.")],
    public: Annotated[
        bool, typer.Option("--public", help="Let anyone download it. [default: private]")
    ] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Upload a run or a bundle to the Hugging Face hub, with a model card."""
    pushed = pipeline.push(model, repo, public=public, overwrite=overwrite)
    access = "private" if pushed.private else "public"
    print(f"Uploaded to {pushed.url} ({access}). Load it as {pushed.model}")
