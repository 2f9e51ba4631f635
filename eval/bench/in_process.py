"""Contenders on the same texts, taking turns, so that a slow minute costs them all alike."""

import logging
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from surespan.backends.onnx.cpus import inference_threads
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.eval.agreement import confidence_changes, span_agreement
from surespan.eval.bench.contender import Contender, Timing
from surespan.eval.metrics import judge
from surespan.io.text import encodable

logger = logging.getLogger(__name__)

_BATCH_SIZES = (4, 8, 16, 32, 64, 128, 256)
TEXTS_FOR_TUNING = 200
# Texts that go one at a time in each round.
_SINGLES = 50
_SHORT_CHARACTERS = 5_000


@dataclass(frozen=True)
class Latency:
    p50_ms: float
    p99_ms: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Latency":
        median, p99 = np.quantile(seconds, [0.5, 0.99]).tolist()
        return cls(p50_ms=1000 * median, p99_ms=1000 * p99)


@dataclass(frozen=True)
class Measurement:
    """A contender's speed, with a text as a sentence. Our own fields are None for a peer."""

    sentences_per_second: float
    each_round: list[float]
    latency: Latency
    peak_mb: float
    f1: float | None
    batch_size: int | None
    share_outside_runtime: float | None
    # Between a text alone and in the whole sample.
    same_spans_alone: bool
    largest_confidence_change: float
    # Where their number was tuned.
    threads: int | None = None

    def ratios_to(self, other: "Measurement") -> list[float]:
        """Divide the speeds within each round, which cancels a slow minute that both shared."""
        ratios: list[float] = np.divide(self.each_round, other.each_round).tolist()
        return ratios


def even_sample(corpus: Corpus, size: int) -> Corpus:
    """Choose evenly spaced examples, and none whose text a peer or JSON cannot take."""
    usable = []
    for example in corpus.examples:
        if example.text.strip() and example.text == encodable(example.text):
            usable.append(example)
    if not usable:
        raise InputError(f"{corpus.name} has only blank texts. Give some sentences.")
    chosen = np.linspace(0, len(usable) - 1, min(size, len(usable))).astype(int)
    return replace(corpus, examples=[usable[index] for index in chosen])


def single_texts(texts: Sequence[str], rounds: int) -> list[str]:
    """Choose the texts that latency is measured on, spread evenly over the sample."""
    return [texts[index] for index in _single_indices(len(texts), rounds)]


def _single_indices(texts: int, rounds: int) -> list[int]:
    count = max(rounds, min(texts, _SINGLES * rounds))
    indices: list[int] = np.linspace(0, texts - 1, count).astype(int).tolist()
    return indices


def start(contender: Contender, texts: Sequence[str]) -> None:
    """Wait until a running contender has loaded its model, and tune a batched peer on the texts."""
    logger.info("Starting %s.", contender.name)
    contender.time([texts[:8]])
    if contender.batch_size > 1:
        tune(contender, texts)


def tune(contender: Contender, texts: Sequence[str]) -> None:
    """Give a peer its best batch size, and then PyTorch its best number of threads."""

    def fastest(field: str, values: Iterable[int]) -> None:
        """Values are tried in order until one is clearly slower than the best."""
        seconds: dict[int, float] = {}
        for value in values:
            setattr(contender, field, value)
            [seconds[value]] = contender.time([texts]).seconds
            if seconds[value] > 1.1 * min(seconds.values()):
                break
        setattr(contender, field, min(seconds, key=seconds.__getitem__))

    fastest("batch_size", [size for size in _BATCH_SIZES if size < 2 * len(texts)] or [4])
    if (contender.setting.library, contender.setting.device) == ("transformers", "cpu"):
        most = inference_threads()
        fastest("threads", [most >> halvings for halvings in range(most.bit_length())])


@dataclass(frozen=True)
class _Round:
    """One contender's turn: the whole sample in one call, and some of its texts one at a time."""

    batched: Timing
    singles: Timing
    # The numbers in the sample of the texts that went one at a time.
    indices: list[int]


def race(contenders: Sequence[Contender], corpus: Corpus, rounds: int) -> dict[str, Measurement]:
    """Time each contender on the corpus, and return the measurements by its name.

    Args:
        contenders: Running contenders.
        corpus: The sample, whose gold spans give the F1.
        rounds: How many turns each contender gets.
    """
    texts = corpus.texts
    single_indices = _single_indices(len(texts), rounds)
    timed: defaultdict[str, list[_Round]] = defaultdict(list)
    for number in range(rounds):
        indices = single_indices[number::rounds]
        for contender in contenders:
            logger.info("Round %d of %d: %s.", number + 1, rounds, contender.name)
            singles = contender.time([[texts[index]] for index in indices])
            timed[contender.name].append(_Round(contender.time([texts]), singles, indices))

    results = {}
    for contender in contenders:
        results[contender.name] = _summarise(contender, timed[contender.name], corpus)
    return results


def _summarise(contender: Contender, rounds: list[_Round], corpus: Corpus) -> Measurement:
    last = rounds[-1].batched
    speeds = []
    latencies = []
    alone = []
    batched = []
    total_seconds = model_seconds = 0.0
    for turn in rounds:
        [seconds] = turn.batched.seconds
        speeds.append(len(corpus.examples) / seconds)
        total_seconds += seconds
        model_seconds += turn.batched.runtime_seconds or 0
        latencies += turn.singles.seconds
        alone += turn.singles.entities
        batched += [last.entities[index] for index in turn.indices]

    batch_size = share_outside_runtime = None
    if last.runtime_seconds is None:
        batch_size = contender.batch_size
    else:
        share_outside_runtime = 1 - model_seconds / total_seconds
    return Measurement(
        sentences_per_second=statistics.median(speeds),
        each_round=speeds,
        latency=Latency.of(latencies),
        peak_mb=last.peak_bytes / 1e6,
        f1=judge(last.entities, corpus.gold).scores().f1,
        batch_size=batch_size,
        share_outside_runtime=share_outside_runtime,
        same_spans_alone=span_agreement(alone, batched) in (1, None),
        largest_confidence_change=max(confidence_changes(alone, batched), default=0),
        threads=contender.threads,
    )


def long_text(texts: Sequence[str], characters: int) -> str:
    """Join the texts as paragraphs, repeated until there are so many characters."""
    return "".join(islice(cycle("\n\n".join([*texts, ""])), characters))


def tenfold_cost(contender: Contender, texts: Sequence[str]) -> float:
    """Measure how many times as long a text takes when it is ten times as long."""
    short = long_text(texts, _SHORT_CHARACTERS) + "\n\n"
    before, long, after = contender.time([[short], [10 * short], [short]]).seconds
    return 2 * long / (before + after)
