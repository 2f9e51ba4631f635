import json
from typing import Annotated

import typer

from surespan.cli.options import JsonOption
from surespan.corpus.audit import Audit
from surespan.formatting import points, table
from surespan.pipelines import inspect as pipeline


def inspect(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="CORPUS...",
            help="One, or its splits with train first. Options follow a name: a.csv::word=2,tag=3",
        ),
    ],
    model: Annotated[
        str | None, typer.Option(help="Also list the entities that its words cannot express.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Count a corpus, and list what in it would mislead a model or its scores."""
    result = pipeline.inspect(sources, model=model)
    print(json.dumps(result.as_dict()) if as_json else _as_text(result))


def _as_text(result: Audit) -> str:
    names, parts = zip(*result.corpora, strict=True)
    totals = ("examples", "documents", "words", "entities")
    rows = [
        ["", *names],
        *([name, *(str(getattr(part, name)) for part in parts)] for name in totals),
        ["words tagged O, %", *(points(part.o_share) for part in parts)],
        *(
            [f"  {label}", *(str(part.labels.get(label, 0)) for part in parts)]
            for label in result.total.labels
        ),
    ]
    problems = [
        "\n  ".join([f"{problem.corpus}: {problem.message}", *problem.cases])
        for problem in result.problems
    ]
    return "\n\n".join([table(rows), *(problems or ["No problems found."])])
