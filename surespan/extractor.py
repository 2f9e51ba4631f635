"""The one path from raw text to entities."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby, islice
from typing import Any, Generic, Protocol, Self, TypeVar

from surespan.artifacts.builtin import DEFAULT, manifest_of
from surespan.artifacts.locate import ModelName, locate
from surespan.artifacts.manifest import Manifest
from surespan.backends.backend import Backend
from surespan.backends.base import Device, Logits, Row
from surespan.backends.loading import Origin, encoder_for, open_checked
from surespan.backends.overlap import overlapped
from surespan.backends.routing import Answers
from surespan.confidence.efforts import Effort
from surespan.decoder import ENTITIES, Decoder, EncodedTexts, Query, ScoredText
from surespan.errors import InputError
from surespan.highlight import Entities, EntitiesByText
from surespan.io.files import PathName
from surespan.redaction import Redacted, Style
from surespan.redaction.encoded import ENCODED
from surespan.redaction.redactor import Redactor
from surespan.rules import Rules
from surespan.rules.file import RulesFile
from surespan.rules.rule_set import DETECTORS
from surespan.selection import Selector, check_threshold, checked_labels
from surespan.spans import Entity, Example, Span
from surespan.text.batch import PART, part_number
from surespan.text.encoder import Sentence
from surespan.text.language import warn_unless_english
from surespan.text.pieces import PieceTokenizer

__all__ = ["EncodedTexts", "Extraction", "Extractor", "ScoredText", "sentence_logits"]

logger = logging.getLogger(__name__)

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
# Some parts of texts, each with the index of its text.
_Turn = list[tuple[int, list[Sentence]]]
Observer = Callable[[list[str], list[list[Entity]]], None]

# `extract` holds the words and logits of about this many characters at a time.
_AT_A_TIME = 100_000


class LastStep(Protocol[T_co]):
    """What to ask the model, and what to make of a text and what the model found in it."""

    @property
    def query(self) -> Query: ...

    def __call__(self, text: str, found: list[Entity]) -> T_co: ...


@dataclass(frozen=True)
class Extraction(Generic[T]):
    """A call that waits for the backend. Give `finish` its answers for `rows`."""

    extractor: "Extractor"
    encoded: EncodedTexts
    last_step: LastStep[T]
    observe: Observer | None = None

    @property
    def rows(self) -> list[Row]:
        """The piece ids of each window."""
        return self.encoded.rows

    def finish(self, answers: Answers) -> list[T]:
        """Return the result for each text."""
        return self.extractor.finish_all([(self, answers)])[0]


class Extractor:
    """Finds entities: text -> sentences -> words -> pieces -> windows -> backend -> spans -> rules.

    Evaluation, calibration, parity, bulk prediction and HTTP all go through it, so they agree.
    It keeps no state between calls, and threads may share one. A pickle holds no weights: each
    process that reads one opens the model once, from where `load` found it.

    Args:
        manifest, tokenizer, backend: The model's settings, its tokenizer, and what runs it.
        rules: Patterns and name lists.
        origin: Where the model was found. Without one, the extractor cannot be pickled.
    """

    def __init__(
        self,
        manifest: Manifest,
        tokenizer: PieceTokenizer,
        backend: Backend,
        rules: Rules | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.manifest = manifest
        self.backend = backend
        self.rules = rules
        self.origin = origin
        self.encoder = encoder_for(manifest, tokenizer)
        self.decoder = Decoder(manifest)
        self.head = self.decoder.head
        self.model_id = manifest.model_id(backend.precision)
        if rules:
            rules.check_labels(manifest.labels)

    @classmethod
    def load(
        cls,
        model: ModelName,
        device: Device = "auto",
        precision: str = "auto",
        *,
        effort: Effort = "balanced",
        gpu: int = 0,
        rules: PathName | Rules | None = None,
        warn: bool = True,
    ) -> Self:
        """Open a model. A bundle runs on ONNX Runtime; the others need the [train] extra.

        Args:
            model: A bundle, a run, a checkpoint folder, a hub name or a BentoML model tag.
            device: "cpu", "cuda", "webgpu" for any maker's GPU, or "auto" for CUDA if it works.
            precision: "fp32", "fp16", "int8", or "auto" for the one that the device prefers.
            effort: For a model with exits or a student: "fast" stops every sentence at the first
                stage, "balanced" at the first that is sure enough, and "best" at the last.
            gpu: The number of the GPU that a bundle runs on.
            rules: A YAML file of patterns and name lists, for `extract` and `redact`.
            warn: Whether to log that a model is uncalibrated.
        """
        if not isinstance(rules, Rules | None):
            rules = Rules.read(rules)
        location = locate(model)
        parts = open_checked(location, device=device, precision=precision, gpu=gpu, effort=effort)
        if warn and not parts.manifest.is_calibrated:
            logger.warning(
                "%s is uncalibrated: its confidence is the model's raw score, and no measured "
                "chance of being right. `surespan calibrate` fits it to labelled text.",
                location.name,
            )
        origin = Origin(location.name, location.folder.resolve(), device, gpu)
        return cls(parts.manifest, parts.tokenizer, parts.backend, rules, origin)

    @cached_property
    def is_default(self) -> bool:
        """Whether it has the weights of `default`, under any name and calibration."""
        return self.manifest.weights_sha256 == manifest_of(DEFAULT).weights_sha256

    @property
    def labels(self) -> list[str]:
        """The model's labels."""
        return list(self.manifest.labels)

    @property
    def all_labels(self) -> list[str]:
        """The model's labels and those of its rules."""
        if not self.rules:
            return self.labels
        return sorted({*self.labels, *self.rules.labels})

    @property
    def masked_labels(self) -> list[str]:
        """All that masking can find: `all_labels`, the built-in detectors and encoded text."""
        return sorted({*self.all_labels, *DETECTORS, ENCODED})

    @property
    def stamp(self) -> dict[str, Any]:
        """The fields that describe the model in a reply or a row."""
        if self.manifest.is_calibrated:
            return {"model": self.model_id}
        return {"model": self.model_id, "calibrated": False}

    @cached_property
    def for_masking(self) -> "Extractor":
        """This model as it masks: on decoded text and, if it has exits, with every layer."""
        masks = self.changed(**dict(self.manifest.for_masking()))
        masks.encoder = replace(masks.encoder, decodes=True)
        return masks

    def answering(self, query: Query) -> "Extractor":
        """Return this model as a query needs it."""
        return self.for_masking if query.doubtful else self

    def at(self, effort: Effort) -> Self:
        """Return the same loaded model at another effort."""
        manifest = self.manifest.at(effort)
        if manifest is self.manifest:
            return self
        return self.changed(**dict(manifest))

    @cached_property
    def _user_rules(self) -> Rules:
        return self.rules or Rules(RulesFile())

    @cached_property
    def _masking_rules(self) -> Rules:
        return self._user_rules.with_detectors(DETECTORS)

    def extract(
        self,
        texts: Iterable[str],
        *,
        threshold: float | None = None,
        labels: Collection[str] | None = None,
        near_misses: bool = False,
        progress: bool = False,
    ) -> list[list[Entity]]:
        """Find the entities of each text.

        Args:
            texts: Texts of any length.
            threshold: The lowest confidence to return. Without one the model's stored thresholds
                apply, if it has any, and 0 returns everything.
            labels: The labels to return, or None for those of the model and its rules. Naming a
                built-in detector, such as EMAIL, turns it on.
            near_misses: Whether to add the likely spans that the best decoding left out.
            progress: Whether to show a bar on a terminal.

        Returns:
            For each text, its entities in order of position. A notebook shows them in the text.
        """
        select = self.selector(threshold, labels, near_misses=near_misses)
        listed = _checked(texts)
        selected = map(select, listed, self.find(listed, select.query, progress=progress))
        return EntitiesByText(map(Entities, selected, listed))

    def redact(
        self,
        texts: Iterable[str],
        *,
        labels: Collection[str] | None = None,
        keep: Collection[str] | None = None,
        style: Style = "label",
        threshold: float | None = None,
        progress: bool = False,
    ) -> list[Redacted]:
        """Mask entities, doubtful words, what the detectors and rules find, and their repeats.

        Args:
            texts: Texts of any length.
            labels: The model's labels to mask, or None for all. It turns no detector or rule off.
            keep: Labels to leave as they are, whoever finds them.
            style: "label" writes [PER], "mask" [REDACTED], and "pseudonym" [PER_1].
            threshold: The probability from which a word is masked, in place of the model's own.
            progress: Whether to show a bar on a terminal.

        Returns:
            For each text, its masked `text` and the `redactions`, in the original's offsets.
        """
        mask = self.redactor(labels, keep=keep, style=style, threshold=threshold)
        listed = _checked(texts)
        return list(map(mask, listed, self.find(listed, mask.query, progress=progress)))

    def find(
        self, texts: Sequence[str], query: Query = ENTITIES, *, progress: bool = False
    ) -> list[list[Entity]]:
        """Return all that the model finds in each text, before any threshold, filter or rule.

        Args:
            texts: Texts of any length.
            query: Whether to add near misses or doubtful words.
            progress: Whether to show a bar on a terminal.
        """
        found: list[list[Entity]] = [[] for _ in texts]
        model = self.answering(query)
        if self.is_default:
            warn_unless_english(texts)

        def answer(parts: _Turn) -> Iterator[tuple[int, list[Entity]]]:
            encoded = EncodedTexts([(texts[index], sentences) for index, sentences in parts])
            answers = model.backend.run(encoded.rows, progress=progress)
            entities = model.decoder.decode(encoded.scored(*answers), query)
            return zip([index for index, _ in parts], entities, strict=True)

        turns = model._in_turns(texts)
        answered: Iterable[Iterator[tuple[int, list[Entity]]]] = map(answer, turns)
        if sum(map(len, texts)) > _AT_A_TIME:
            answered = overlapped(answer, turns, self.backend)
        for turn in answered:
            for index, entities in turn:
                found[index] += entities
        return found

    def _in_turns(self, texts: Sequence[str]) -> Iterator[_Turn]:
        """Yield a few parts at a time, so that memory is bound."""
        parts = []
        size = 0
        for index, text in enumerate(texts):
            for sentences in self._parts_of(text):
                parts.append((index, sentences))
                size += min(len(text), PART)
                if size >= _AT_A_TIME:
                    yield parts
                    parts = []
                    size = 0
        yield parts

    def _parts_of(self, text: str) -> Iterator[list[Sentence]]:
        sentences = self.encoder.sentences(text)
        if len(text) < PART:
            yield list(sentences)
            return
        for _, part in groupby(sentences, part_number):
            yield list(part)

    def selector(
        self, threshold: float | None, labels: Collection[str] | None, *, near_misses: bool = False
    ) -> Selector:
        """Return the last step of `extract`, which documents the arguments, once they are valid."""
        check_threshold(threshold)
        rules = self.rules
        wanted = None
        if labels is not None:
            known = self.all_labels
            wanted = checked_labels(labels, sorted({*known, *DETECTORS}))
            not_yet_on = wanted.difference(known)
            asked = [name for name in DETECTORS if name in not_yet_on]
            if asked:
                rules = self._user_rules.with_detectors(asked)
        query = Query(near_misses=True) if near_misses else ENTITIES
        return Selector(query, self.thresholds(threshold), threshold is None, wanted, rules)

    def redactor(
        self,
        labels: Collection[str] | None,
        *,
        keep: Collection[str] | None = None,
        style: Style = "label",
        threshold: float | None,
    ) -> Redactor:
        """Return the last step of `redact`, which documents the arguments, once they are valid."""
        check_threshold(threshold)
        known = self.masked_labels
        kept = checked_labels(keep or (), known, name="keep")
        wanted = frozenset(self.labels) - kept
        if labels is not None:
            named = checked_labels(labels, known)
            if not named:
                raise InputError(
                    "labels is empty. Name some of the model's, or leave it out for all."
                )
            if both := sorted(named & kept):
                raise InputError(f"{both[0]} is in labels and in keep. Name it in one of them.")
            wanted &= named
        # A caller's threshold and a recall goal hold for every word.
        spares_harmless_words = threshold is None and not self.decoder.masking.goal
        if threshold is None:
            threshold = self.decoder.masking.threshold
        return Redactor(
            query=Query(doubtful=tuple(sorted(wanted)), lowest=threshold),
            keep=kept,
            style=style,
            rules=self._masking_rules,
            labels=frozenset(known),
            tokenizer=self.encoder.tokenizer,
            spares_harmless_words=spares_harmless_words,
        )

    def start(
        self,
        texts: Iterable[str],
        *,
        threshold: float | None = None,
        labels: Collection[str] | None = None,
        observe: Observer | None = None,
    ) -> Extraction[list[Entity]]:
        """Begin `extract`, for a caller that schedules the backend itself.

        Args:
            texts, threshold, labels: As `extract` takes them.
            observe: It is given the texts and the model's entities, before any threshold or filter.
        """
        select = self.selector(threshold, labels)
        return Extraction(self, self.encode(texts), select, observe)

    def finish_all(self, waiting: Sequence[tuple[Extraction[T], Answers]]) -> list[list[T]]:
        """Finish several extractions, in little more time than one takes.

        Args:
            waiting: Each extraction, with the answers for its rows.

        Returns:
            For each extraction, what its `finish` gives.
        """
        # Those that ask the same of the model are decoded together.
        texts_by_query = defaultdict(list)
        answers_by_query: dict[Query, Answers] = defaultdict(lambda: Answers([], []))
        for extraction, answers in waiting:
            query = extraction.last_step.query
            texts_by_query[query].extend(extraction.encoded.texts)
            answers_by_query[query].logits.extend(answers.logits)
            answers_by_query[query].stages.extend(answers.stages)
        decoded = {}
        for query, encoded_texts in texts_by_query.items():
            scored = EncodedTexts(encoded_texts).scored(*answers_by_query[query])
            decoded[query] = iter(self.answering(query).decoder.decode(scored, query))

        finished = []
        for extraction, _ in waiting:
            texts = [text for text, _ in extraction.encoded.texts]
            found = list(islice(decoded[extraction.last_step.query], len(texts)))
            finished.append(list(map(extraction.last_step, texts, found)))
            if extraction.observe:
                extraction.observe(texts, [_without_near_misses(entities) for entities in found])
        return finished

    def select(
        self, entities: Iterable[Entity], threshold: float | None, labels: Collection[str] | None
    ) -> list[Entity]:
        """Keep the entities that pass a threshold and have one of the labels.

        Args:
            entities: What the model found.
            threshold: The lowest confidence, or None for the model's stored thresholds.
            labels: The labels to keep, or None for all.
        """
        wanted = None if labels is None else frozenset(labels)
        select = Selector(ENTITIES, self.thresholds(threshold), False, wanted, None)
        return select("", list(entities))

    def thresholds(self, threshold: float | None = None) -> dict[str, float]:
        """Return the lowest confidence by label: the one given, or else the model's stored ones."""
        if threshold is not None:
            return dict.fromkeys(self.labels, threshold)
        return self.manifest.thresholds

    def check_filters(self, threshold: float | None, labels: Collection[str] | None) -> None:
        """Raise InputError unless the threshold is a confidence, and all labels are known."""
        check_threshold(threshold)
        if labels is not None:
            checked_labels(labels, self.all_labels)

    def score(self, texts: Iterable[str], *, progress: bool = False) -> list[ScoredText]:
        """Run the model, which is the costly half of `extract`. Any calibration can decode this."""
        encoded = self.encode(texts)
        return encoded.scored(*self.backend.run(encoded.rows, progress=progress))

    def encode(self, texts: Iterable[str]) -> EncodedTexts:
        """Cut texts into sentences, words, pieces and windows."""
        listed = _checked(texts)
        if self.is_default:
            warn_unless_english(listed)
        return EncodedTexts([(text, self.encoder.encode(text)) for text in listed])

    def decode_all(self, scored: Sequence[ScoredText]) -> list[list[Entity]]:
        """Return every entity of each scored text with its confidence, and apply no threshold."""
        return self.decoder.decode(scored)

    def inexpressible(self, example: Example) -> list[Span]:
        """Return the gold spans that this model's words and head cannot express."""
        sentences = self.encoder.encode(example.text)
        return self.head.inexpressible(example.text, sentences, example.entities)

    def changed(self, **fields: Any) -> Self:
        """Return an extractor on the same loaded model, with these manifest fields replaced."""
        manifest = self.manifest.changed(**fields)
        backend = self.backend
        if manifest.routing != self.manifest.routing:
            backend = backend.with_threshold(manifest.routing.threshold)
        return type(self)(manifest, self.encoder.tokenizer, backend, self.rules, self.origin)

    def __reduce__(self) -> tuple[Callable[..., "Extractor"], tuple[Any, ...]]:
        if self.origin is None:
            raise InputError("this extractor was never saved. Pickle one from Extractor.load.")
        manifest = self.manifest.model_dump_json()
        rules = self.rules.as_json() if self.rules else None
        return _unpickled, (self.origin, self.backend.precision, manifest, rules)


def sentence_logits(scored: Iterable[ScoredText]) -> list[Logits]:
    """List the logits of every sentence of these texts."""
    logits: list[Logits] = []
    for text in scored:
        logits.extend(text.logits)
    return logits


def _without_near_misses(entities: list[Entity]) -> list[Entity]:
    return [entity for entity in entities if not entity.near_miss]


def _unpickled(*pickled: Any) -> Extractor:
    # A session that was opened before a fork has lost its threads.
    return _reopened(os.getpid(), *pickled)


@lru_cache(maxsize=2)
def _reopened(
    _process: int, origin: Origin, precision: str, manifest: str, rules: str | None
) -> Extractor:
    model: ModelName = origin.folder
    if not origin.folder.is_dir():
        # This is another machine, where the name may still be known.
        model = origin.name
    compiled = Rules.from_json(rules) if rules else None
    opened = Extractor.load(model, origin.device, precision, gpu=origin.gpu, rules=compiled)
    pickled = Manifest.model_validate_json(manifest)
    if pickled.at("balanced").logits_sha256() != opened.manifest.logits_sha256():
        raise InputError(f"{model} has other weights than when it was pickled. Load it again.")
    return opened.changed(**dict(pickled))


def _checked(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes):
        raise InputError("texts is a single string. Give a list of texts: extract([text]).")
    if not isinstance(texts, Iterable):
        raise InputError(f"texts is {type(texts).__name__}. Give a list of texts.")
    listed = list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"texts[{index}] is {type(text).__name__}. Give a str for each text.")
    return listed
