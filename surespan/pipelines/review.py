"""Unlabelled text to a verdict file, and its answers to whether the confidence holds."""

import shlex
import webbrowser
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from random import Random

from surespan.artifacts.locate import ModelName, locate
from surespan.backends.base import Device
from surespan.bulk.folders import check_outputs, open_source
from surespan.bulk.reading import InputFormat, ReadOptions
from surespan.bulk.sampling import sample_texts, texts_of
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import PathName, exclusive_lock, is_stream
from surespan.io.text import STANDARD, input_name
from surespan.review.answers import Predictions
from surespan.review.assessment import Assessment
from surespan.review.drawing import describe_population, draw_entities, draw_whole_texts
from surespan.review.questions import Questions, ReviewOutcome
from surespan.review.verdicts import (
    Population,
    VerdictRecord,
    population_of,
    read_verdicts,
    was_fitted_to,
    write_verdicts,
)

COUNT = 100
# The text that is held to draw from. The model reads only as much of it as the count needs.
_SAMPLE_SIZE = 30_000_000


def review(
    model: ModelName,
    source: PathName,
    *,
    out: PathName,
    count: int | None = None,
    labels: Collection[str] | None = None,
    recall: int = 0,
    seed: int = 0,
    page: bool = True,
    port: int = 0,
    open_page: Callable[[str], object] = webbrowser.open,
    format: InputFormat = "auto",
    text_field: str = "text",
    encoding: str | None = None,
    precision: str = "auto",
    device: Device = "auto",
    progress: bool = False,
) -> ReviewOutcome:
    """Draw predicted entities at random, ask a yes or no of each, and judge the confidence.

    Args:
        model: As `Extractor.load` takes it, with `precision` and `device`.
        source, format, text_field, encoding: As `predict` takes them.
        out: The verdict file. One that exists is resumed, and never loses an answer.
        count: How many entities `out` is to have. None is 100, or those that it has already.
        labels: The only labels to draw.
        recall: How many whole texts to show too, with the question whether a name was missed.
        page: Whether to serve the page until it is finished. If not, `out` is only written.
        port, open_page: The page's port, or 0 for a free one, and what to do with its address.
    """
    source, out = Path(source), Path(out)
    options = ReadOptions(format=format, text_field=text_field, encoding=encoding)
    _check_options(out, count, recall, port)
    location = locate(model)
    check_outputs(source, [out], keep=location.own_files())

    busy = f"another review is writing {out}. Go on with that one, or stop it."
    with exclusive_lock(out.resolve().with_name(f".{out.name}.lock"), busy=busy):
        records = read_verdicts(out) if out.exists() else []
        population, before = population_of(records), len(records)
        if population:
            labels = _same_labels(labels, population, out)
        drawn = sum(len(record.entities) for record in records)
        count = count or drawn or COUNT
        # A longer review draws afresh, and the same command always draws the same.
        random, texts = Random(f"{seed} {before}"), []
        extractor = Extractor.load(location, device=device, precision=precision)
        extractor.check_filters(None, labels)
        # A review of standard input goes on without it, unless there is more to draw.
        if source != STANDARD or drawn < count or recall:
            with open_source(source, options) as opened:
                stream = _of_this_review(texts_of(opened.rows, input_name(source)), records, out)
                texts = sample_texts(stream, size=_SAMPLE_SIZE, random=random)
        draw_entities(
            extractor, texts, records, count=count, labels=labels, random=random, progress=progress
        )
        draw_whole_texts(texts, records, count=recall)
        if not records:
            raise InputError(
                f"the model finds no {' or '.join(labels or ['entity'])} in {input_name(source)}, "
                "so there is nothing to review. --recall N asks what it missed."
            )
        predictions = Predictions(extractor, records, name=str(out), progress=progress)
        if not before:
            records[0].drawn_from = describe_population(extractor, texts, labels)
        if len(records) > before:
            write_verdicts(out, records)

        def advise(assessment: Assessment, waiting: int) -> tuple[str, str]:
            flags = options.flags() + ([f"--labels={','.join(labels)}"] if labels else [])
            flags += [f"--port={port}"] if port else []
            again = ["review", location.name, str(source), "--out", str(out), *flags]
            is_fitted = was_fitted_to(extractor.manifest, records)
            drawn = sum(len(record.entities) for record in records)
            advice, words = _next_step(assessment, waiting, again, drawn, is_fitted=is_fitted)
            if drawn < count and assessment.more and not waiting:
                advice = "The input has no more entities. Add more text to it, and then:"
            return advice, shlex.join(["surespan", *words])

        questions = Questions(
            predictions,
            out,
            labels=labels or extractor.labels,
            meanings=extractor.manifest.descriptions,
            advise=advise,
        )
        if page:
            from surespan.review.server import serve_page

            serve_page(questions, port=port, open_page=open_page)
        return questions.outcome()


def _check_options(out: Path, count: int | None, recall: int, port: int) -> None:
    if out == STANDARD or is_stream(out):
        raise InputError(f"--out is {out}, and answers are saved in it one by one. Name a file.")
    if count is not None and count < 1:
        raise InputError(f"--count is {count}. Give a number of at least 1, such as {COUNT}.")
    if recall < 0:
        raise InputError(f"--recall is {recall}. Give a number of texts, such as 10.")
    if not 0 <= port < 2**16:
        raise InputError(f"--port is {port}. Give one from 1 to 65535, or 0 for any that is free.")


def _same_labels(
    labels: Collection[str] | None, population: Population, out: Path
) -> list[str] | None:
    """Keep a review's labels, as more of one would bias its sample."""
    if labels is not None and set(labels) != set(population.labels or ()):
        drawn = ", ".join(population.labels or ["every label"])
        raise InputError(f"{out} is a sample of {drawn}. For other --labels, give another --out.")
    return population.labels


def _of_this_review(texts: Iterable[str], records: list[VerdictRecord], out: Path) -> Iterator[str]:
    """Pass the texts on, and then refuse a verdict file that has none of them."""
    known = {record.text for record in records}
    is_ours = not known
    for text in texts:
        is_ours = is_ours or text in known
        yield text
    if not is_ours:
        raise InputError(f"{out} is a review of other text. It is kept: give another --out.")


def _next_step(
    assessment: Assessment, waiting: int, again: list[str], drawn: int, *, is_fitted: bool
) -> tuple[str, list[str]]:
    """The advice, and the arguments of its command. `again` are those of this review."""
    _, model, source, _, out, *flags = again
    stem = str(Path(out).with_suffix(""))
    if waiting:
        return f"{waiting} questions are open. To answer them:", again
    if is_fitted:
        advice = (
            "The model was fitted to answers in this review, which flatters it. For a fair test:"
        )
        return advice, ["review", model, source, "--out", f"{stem}-2.jsonl", *flags, "--seed", "99"]
    if assessment.more:
        return "To go on:", [*again, "--count", str(drawn + assessment.more)]
    calibrate = ["calibrate", model, "--verdicts", out, "--out", f"{stem}-model"]
    if assessment.conclusion == "holds":
        advice = "Use the model as it is. To find a threshold for a precision goal:"
        return advice, [*calibrate, "--target-precision", "0.9"]
    return "Fit the confidence to your answers:", calibrate
