import json
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from surespan.cli.options import (
    DeviceOption,
    EffortOption,
    PrecisionOption,
    RulesOption,
    comma_list,
)
from surespan.extractor import Extractor
from surespan.formatting import printable, table
from surespan.io.text import STANDARD, open_input, read_text
from surespan.rules.rule_set import DETECTORS
from surespan.spans import Entity

_COLOURS = ("cyan", "magenta", "yellow", "green", "blue", "red")


def extract(
    texts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]...", help="With none, standard input is one text."),
    ] = None,
    model: Annotated[str, typer.Option(help="A bundle, or any other model.")] = "default",
    threshold: Annotated[float | None, typer.Option(help="The lowest confidence to show.")] = None,
    labels: Annotated[
        list[str] | None, typer.Option(help="The labels to show, as PER,LOC or EMAIL.")
    ] = None,
    rules: RulesOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print as POST /extract does.")] = False,
    effort: EffortOption = "balanced",
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
) -> None:
    """Find the entities in some texts. `predict` is for files."""
    if not texts or texts == ["-"]:
        texts = [_standard_input()]
    else:
        _warn_of_a_path(texts)
    extractor = Extractor.load(model, device, precision, effort=effort, rules=rules)
    select = extractor.selector(threshold, comma_list(labels))
    found = list(map(select, texts, extractor.find(texts)))
    if as_json:
        results = []
        for entities in found:
            listed = [entity.as_dict(with_source=bool(select.rules)) for entity in entities]
            results.append({"entities": listed})
        print(json.dumps({**extractor.stamp, "results": results}))
        return
    is_coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for number, (text, entities) in enumerate(zip(texts, found, strict=True)):
        if number:
            print()
        if is_coloured:
            print(_highlighted(text, entities, [*extractor.all_labels, *DETECTORS]))
        print(_listing(entities))


def _warn_of_a_path(texts: Sequence[str]) -> None:
    for text in texts:
        if os.path.lexists(text):
            advice = "Name a model with --model, and give a file as standard input or to `predict`."
            print(f"{text!r} is read as a text, and not as a path. {advice}", file=sys.stderr)
            return


def _standard_input() -> str:
    if sys.stdin.isatty():
        print("Reading standard input. End it with Ctrl-D.", file=sys.stderr)
    with open_input(STANDARD) as file:
        text, _ = read_text(file, None, "Convert it to UTF-8.")
    return text


def _listing(entities: Sequence[Entity]) -> str:
    if not entities:
        return "No entities."
    rows = []
    for entity in entities:
        confidence = "rule" if entity.source == "rule" else f"{entity.confidence:.2f}"
        rows.append([entity.text, entity.label, confidence])
    return table(rows)


def _highlighted(text: str, entities: Sequence[Entity], labels: Sequence[str]) -> str:
    """Colour each entity by its label. Of those that overlap, the first and longest is marked."""
    parts = []
    reached = 0
    for entity in sorted(entities, key=lambda entity: (entity.start, -entity.end)):
        if entity.start >= reached:
            colour = _COLOURS[labels.index(entity.label) % len(_COLOURS)]
            parts.append(_escaped(text[reached : entity.start]))
            parts.append(typer.style(_escaped(entity.text), fg=colour, bold=True))
            reached = entity.end
    parts.append(_escaped(text[reached:].rstrip()))
    return "".join(parts)


def _escaped(text: str) -> str:
    """Escape control characters but line breaks, so that a text cannot steer the terminal."""
    lines = text.expandtabs().replace("\r\n", "\n").split("\n")
    return "\n".join(map(printable, lines))
