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
    columns = [["", "examples", "documents", "words", "entities", "words tagged O, %"]]
    for label in result.total.labels:
        columns[0].append(f"  {label}")
    for name, counts in result.corpora:
        column = [name]
        for total in (counts.examples, counts.documents, counts.words, counts.entities):
            column.append(str(total))
        column.append(points(counts.o_share))
        for label in result.total.labels:
            column.append(str(counts.labels.get(label, 0)))
        columns.append(column)
    paragraphs = [table([list(row) for row in zip(*columns, strict=True)])]
    for problem in result.problems:
        paragraphs.append("\n  ".join([f"{problem.corpus}: {problem.message}", *problem.cases]))
    if not result.problems:
        paragraphs.append("No problems found.")
    return "\n\n".join(paragraphs)
