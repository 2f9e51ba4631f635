"""Unlabelled text to a verdict file, and its answers to whether the confidence holds."""

import webbrowser
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from random import Random

from surespan.artifacts.locate import ModelName, locate
from surespan.backends.base import Device
from surespan.bulk.counted_rows import CountedRows
from surespan.bulk.folders import check_outputs, open_source
from surespan.bulk.reading import InputFormat, ReadOptions
from surespan.bulk.sampling import sample_texts, texts_of
from surespan.confidence.efforts import Effort
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import PathName, is_stream
from surespan.io.outputs import OutputKind, check_output, has_content
from surespan.io.text import STANDARD, input_name
from surespan.review.advice import COUNT, Advisor
from surespan.review.answers import Predictions
from surespan.review.assessment import most_asked
from surespan.review.commands import model_flags
from surespan.review.drawing import describe_population, draw_entities, draw_whole_texts
from surespan.review.questions import Questions, ReviewOutcome
from surespan.review.verdicts import VerdictFile, check_effort, drawn_in, population_of

# The text that is held to draw from. The model reads only as much of it as the count needs.
_SAMPLE_SIZE = 30_000_000
# A file's content is judged as it is read, which can name the line that is damaged.
_ANY_FILE = OutputKind("a verdict file", lambda _: True)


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
    effort: Effort = "balanced",
    precision: str = "auto",
    device: Device = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> ReviewOutcome:
    """Draw predicted entities at random, ask a yes or no of each, and judge the confidence.

    Args:
        model: As `Extractor.load` takes it, with `effort`, `precision` and `device`.
        source, format, text_field, encoding: As `predict` takes them.
        out: The verdict file. One that exists is resumed, and never loses an answer.
        count: How many entities `out` is to have. None is 100, or those that it has already.
        labels: The only labels to draw.
        recall: How many whole texts to show too, with the question whether a name was missed.
        seed: Of the draw.
        page: Whether to serve the page until it is finished. If not, `out` is only written.
        port, open_page: The page's port, or 0 for a free one, and what to do with its address.
        overwrite: Whether to replace an `out` that is no review of this text.
        progress: Whether to show a bar on a terminal.
    """
    source = Path(source)
    options = ReadOptions(format=format, text_field=text_field, encoding=encoding)
    file = VerdictFile(Path(out), source=source)
    _check_options(file.path, count, recall, port)
    location = locate(model)
    check_output(out, _ANY_FILE)
    check_outputs(source, [file.path], keep=location.model_files())

    with file.locked():
        _resume(file, overwrite)
        extractor = Extractor.load(location, device=device, precision=precision, effort=effort)
        extractor.check_filters(None, labels)
        check_effort(file.records, extractor.manifest, str(file.path))
        # A longer review draws afresh, and the same command always draws the same.
        random = Random(f"{seed} {len(file.records)}")
        texts: list[str] = []
        bad_rows = 0
        # A review of standard input goes on without it, unless there is more to draw.
        if source != STANDARD or recall or len(drawn_in(file.records)) < _wanted(count, file):
            texts, bad_rows = _sample_input(source, options, file, random, overwrite)

        records = file.records
        before = len(records)
        labels = _same_labels(labels, file)
        count = _wanted(count, file)
        supply = draw_entities(
            extractor, texts, records, count=count, labels=labels, random=random, progress=progress
        )
        draw_whole_texts(texts, records, count=recall)
        if not records:
            raise InputError(
                f"the model finds no {' or '.join(labels or ['entity'])} in {input_name(source)}, "
                "so there is nothing to review. --recall N asks what it missed."
            )
        predictions = Predictions(str(file.path), of_default=extractor.is_default)
        predictions.follow(records, extractor, progress=progress)
        if not before:
            records[0].drawn_from = describe_population(extractor, texts, labels)
        if len(records) > before:
            file.save()

    input_flags = options.flags()
    if labels:
        input_flags.append(f"--labels={','.join(labels)}")
    advisor = Advisor(
        model=location,
        manifest=extractor.manifest,
        source=source,
        out=file.path,
        model_flags=model_flags(precision, device, effort),
        input_flags=input_flags,
        bad_rows=bad_rows,
        seed=seed,
        port=port,
        has_page=page,
    )
    questions = Questions(
        file,
        predictions,
        extractor,
        supply=supply if texts else None,
        labels=labels or extractor.labels,
    )
    if page:
        # FastAPI and uvicorn are slow to import, and only the page needs them.
        from surespan.review.server import serve_page

        # Count now what the result may ask for, or the last answer would wait for the model.
        supply.undrawn(records, most=most_asked(count))
        serve_page(questions, advisor.for_the_page(), port=port, open_page=open_page)
    return questions.outcome(advisor)


def _check_options(out: Path, count: int | None, recall: int, port: int) -> None:
    if out == STANDARD or is_stream(out):
        raise InputError(f"--out is {out}, and answers are saved in it one by one. Name a file.")
    if count is not None and count < 1:
        raise InputError(f"--count is {count}. Give a number of at least 1, such as {COUNT}.")
    if recall < 0:
        raise InputError(f"--recall is {recall}. Give a number of texts, such as 10.")
    if not 0 <= port < 2**16:
        raise InputError(f"--port is {port}. Give one from 1 to 65535, or 0 for any that is free.")


def _resume(file: VerdictFile, overwrite: bool) -> None:
    """Read the earlier answers. Another kind of file is refused, unless it is to be replaced."""
    try:
        file.refresh()
        asks = any(record.entities or record.nothing_missed for record in file.records)
        if has_content(file.path) and not asks:
            raise InputError(f"{file.path} is no verdict file, as it asks no question")
    except InputError as error:
        if not overwrite:
            remedy = "It is kept: give another --out, or replace it with --overwrite."
            raise InputError(f"{str(error).rstrip('.')}. {remedy}") from None
        file.records = []


def _wanted(count: int | None, file: VerdictFile) -> int:
    """Return how many entities the file is to have."""
    if count is not None:
        return count
    return len(drawn_in(file.records)) or COUNT


def _sample_input(
    source: Path, options: ReadOptions, file: VerdictFile, random: Random, overwrite: bool
) -> tuple[list[str], int]:
    """Return a sample of the input's texts in random order, and the number of its bad rows."""
    with open_source(source, options) as opened:
        rows = CountedRows(opened.rows)
        stream = _of_this_review(texts_of(rows, input_name(source)), file, overwrite)
        texts = sample_texts(stream, size=_SAMPLE_SIZE, random=random)
    return texts, rows.bad


def _same_labels(labels: Collection[str] | None, file: VerdictFile) -> Collection[str] | None:
    """Keep a review's labels, as more of one would bias its sample."""
    population = population_of(file.records)
    if population is None:
        return labels
    if labels is not None and set(labels) != set(population.labels or ()):
        drawn = ", ".join(population.labels or ["every label"])
        raise InputError(
            f"{file.path} is a sample of {drawn}. For other --labels, give another --out."
        )
    return population.labels


def _of_this_review(texts: Iterable[str], file: VerdictFile, overwrite: bool) -> Iterator[str]:
    """Pass the texts on, and then refuse or empty a verdict file that has none of them."""
    known = {record.text for record in file.records}
    is_ours = not known
    for text in texts:
        if text in known:
            is_ours = True
        yield text
    if is_ours:
        return
    if not overwrite:
        raise InputError(
            f"{file.path} is a review of other text. It is kept: give another --out, or replace "
            "it with --overwrite."
        )
    file.records = []
