"""Time everything that users call, on a short text, a mail, many sentences and a long document.

    python benchmarks/interfaces.py MODEL CORPUS [--sentences 2000] [--characters 100000]

CORPUS is labelled text with some of the model's labels. It gives the short text, the sentences and
the document. The commands' times include their start. To time another checkout, put that first on
PYTHONPATH.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import httpx
import spacy

from surespan import Example, Extractor, Span
from surespan.corpus import read_corpus, write_corpus
from surespan.corpus.dev_set import by_sentence
from surespan.eval.bench.server import local_server
from surespan.formatting import table

MAIL = """From: Ines Carvalho <ines.carvalho@nordlicht.example>
Subject: Delivery to Rotterdam

Dear Mr Okonkwo,

Thank you for your call on Monday. Nordlicht GmbH can ship the four pallets from Hamburg next week,
if Maersk confirms the slot. The invoice went to Priya Raman on 3 March, and is still open.
Please pay it to DE89 3704 0044 0532 0130 00, or see https://nordlicht.example/pay for other ways.

I am in Lisbon until Friday. Until then, Tobias Lindqvist answers at +49 40 123 456 78.

Kind regards,
Ines Carvalho
Head of Logistics, Nordlicht GmbH
"""
# A call is repeated for about this long, and the median is taken.
SECONDS = 2
TEXTS_IN_A_REQUEST = 200
SURESPAN = [sys.executable, "-P", "-m", "surespan"]

Inputs = dict[str, list[Example]]
Row = tuple[str, list[float | None]]


def make_inputs(corpus: str, *, sentences: int, characters: int) -> Inputs:
    pool = [
        replace(example, document=None) for example in by_sentence(read_corpus(corpus)).examples
    ]
    named = [example for example in pool if example.entities]
    short = min(named, key=lambda example: abs(len(example.text) - 100))
    text, spans = "", []
    for example in cycle(pool):
        if len(text) + len(example.text) >= characters:
            break
        at = len(text)
        spans += [Span(at + span.start, at + span.end, span.label) for span in example.entities]
        text += example.text + "\n"
    return {
        "short text": [short],
        "mail": [Example(MAIL, ())],
        f"{sentences:,} sentences": list(islice(cycle(pool), sentences)),
        f"{characters:,} characters": [Example(text, tuple(spans))],
    }


def seconds_of(call: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < SECONDS:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def on_each(call: Callable[[list[str]], object], inputs: Inputs) -> list[float | None]:
    texts = [[example.text for example in examples] for examples in inputs.values()]
    return [seconds_of(partial(call, each)) for each in texts]


def in_python(model: str, inputs: Inputs) -> Iterator[Row]:
    extractor = Extractor.load(model)
    yield "extract", on_each(extractor.extract, inputs)
    if len(extractor.manifest.stages) > 1:
        best = Extractor.load(model, effort="best")
        yield "extract, effort best", on_each(best.extract, inputs)
    yield "redact", on_each(extractor.redact, inputs)
    nlp = spacy.blank("en")
    nlp.add_pipe("surespan", config={"model": model})
    nlp("Oslo")
    yield "spaCy component", on_each(lambda texts: list(nlp.pipe(texts)), inputs)


def over_http(model: str, inputs: Inputs) -> Iterator[Row]:
    with (
        local_server([*SURESPAN, "serve", model]) as server,
        httpx.Client(base_url=server.url, timeout=600, trust_env=False) as client,
    ):

        def post(route: str, field: str, texts: list[str]) -> None:
            for first in range(0, len(texts), TEXTS_IN_A_REQUEST):
                body = {field: texts[first : first + TEXTS_IN_A_REQUEST]}
                client.post(route, json=body).raise_for_status()

        for route, field in (("/extract", "texts"), ("/redact", "texts"), ("/hf", "inputs")):
            yield f"POST {route}", on_each(partial(post, route, field), inputs)
        yield "surespan serve, until ready", [server.ready_seconds]


def as_commands(model: str, inputs: Inputs, folder: Path) -> Iterator[Row]:
    def run(*arguments: object, text: str = "") -> None:
        command = [*SURESPAN, *map(str, arguments)]
        subprocess.run(command, input=text, text=True, capture_output=True, check=True)

    # Each with the arguments between the model and the file, and those after the file.
    commands: dict[str, tuple[list[str], list[str]]] = {
        "predict": ([], ["--out", "-"]),
        "redact": ([], ["--out", "-"]),
        "check": ([], []),
        "evaluate": (["--data"], []),
    }
    times: dict[str, list[float | None]] = {name: [] for name in ("extract", *commands)}
    for examples in inputs.values():
        plain, labelled = folder / "texts.jsonl", folder / "labelled.jsonl"
        write_corpus([Example(example.text, ()) for example in examples], plain)
        write_corpus(examples, labelled)
        extract = partial(run, "extract", "--model", model, text=examples[0].text)
        times["extract"].append(seconds_of(extract) if len(examples) == 1 else None)
        for name, (before, after) in commands.items():
            file = labelled if name == "evaluate" else plain
            call = partial(run, name, model, *before, file, *after)
            is_possible = name != "evaluate" or any(example.entities for example in examples)
            times[name].append(seconds_of(call) if is_possible else None)
    for name, seconds in times.items():
        yield f"surespan {name}", seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--sentences", type=int, default=2_000)
    parser.add_argument("--characters", type=int, default=100_000)
    options = parser.parse_args()
    inputs = make_inputs(options.corpus, sentences=options.sentences, characters=options.characters)
    rows = [["seconds", *inputs]]
    with tempfile.TemporaryDirectory() as scratch:
        for name, times in (
            *in_python(options.model, inputs),
            *over_http(options.model, inputs),
            *as_commands(options.model, inputs, Path(scratch)),
        ):
            cells = ["" if seconds is None else f"{seconds:.3g}" for seconds in times]
            rows.append([name, *cells, *[""] * (len(inputs) - len(cells))])
    print(table(rows))


if __name__ == "__main__":
    main()
