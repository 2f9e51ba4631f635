"""Labelled examples, whatever format they came in."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from surespan.corpus.source import Bounds, Weight
from surespan.errors import InputError, explain
from surespan.formatting import counted
from surespan.records import Fingerprint
from surespan.spans import Example, Span

logger = logging.getLogger(__name__)

T = TypeVar("T")

# The field with which `predict --review` marks a text as chosen for being hard.
BIASED_SAMPLE = "biased_sample"
# The field that marks an example whose spans are a model's. As a field, it stays in every copy.
PREDICTED_BY = "predicted_by"
# Where corpora were joined: the labels that an example's own was labelled for, as a JSON list, and
# how many times it counts.
LABELLED_FOR = "labelled_for"
CORPUS_WEIGHT = "corpus_weight"

_LABELS = TypeAdapter(frozenset[str])
_WEIGHT: TypeAdapter[float] = TypeAdapter(Weight)


@dataclass(frozen=True)
class Corpus:
    """Examples, and a name for them in messages."""

    name: str
    examples: list[Example]
    # The only labels that it was labelled for, where that is known to be fewer than a model's.
    scope: frozenset[str] | None = None
    # How many times it counts beside other corpora.
    weight: float = 1
    # Those of the corpora that it was joined from.
    parts: tuple[Fingerprint, ...] = field(default=(), compare=False)
    # The rest is known only of a corpus that was read. First, the files that no output may replace.
    files: tuple[Path, ...] = field(default=(), compare=False)
    # What the reader left out or repaired, with the places.
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)
    # Not by position, so that it stays true of any selection of the examples.
    places: Mapping[Example, str] = field(default_factory=dict, compare=False, repr=False)
    # By text, the start and end of each word, where the file has one word to a row or an item.
    file_words: Mapping[str, Sequence[Bounds]] = field(
        default_factory=dict, compare=False, repr=False
    )
    own_words: Mapping[str, Sequence[Bounds]] = field(
        default_factory=dict, compare=False, repr=False
    )

    @property
    def texts(self) -> list[str]:
        return [example.text for example in self.examples]

    @property
    def labels(self) -> Counter[str]:
        """Count the entities of each label."""
        counts: Counter[str] = Counter()
        for example in self.examples:
            for span in example.entities:
                counts[span.label] += 1
        return counts

    @property
    def gold(self) -> list[tuple[Span, ...]]:
        return [example.entities for example in self.examples]

    def place(self, index: int) -> str:
        """Say where a user finds an example, such as "line 812"."""
        return self.places.get(self.examples[index], f"example {index + 1}")

    def judges(self, label: str) -> bool:
        """Tell whether the absence of a span with this label means that there is none."""
        return self.scope is None or label in self.scope

    def scope_of(self, example: Example) -> frozenset[str] | None:
        """Return the only labels that one of the examples was labelled for, or None for all."""
        if LABELLED_FOR not in example.fields:
            return self.scope
        own: frozenset[str] = _field_value(_LABELS, LABELLED_FOR, example.fields[LABELLED_FOR])
        own |= {span.label for span in example.entities}
        return own if self.scope is None else own & self.scope

    def silent_on(self, example: Example, labels: Collection[str]) -> frozenset[str]:
        """Return those of `labels` that may be in an example's text without being marked."""
        scope = self.scope_of(example)
        if scope is None:
            return frozenset()
        return frozenset(labels) - scope

    def ever_silent_on(self, labels: Collection[str]) -> set[str]:
        """Return those of `labels` that some example is silent on."""
        silent: set[str] = set()
        for example in self.examples:
            silent |= self.silent_on(example, labels)
        return silent

    def weight_of(self, example: Example) -> float:
        """Return how many times one of the examples counts beside the others."""
        return float(_field_value(_WEIGHT, CORPUS_WEIGHT, example.fields.get(CORPUS_WEIGHT, "1")))

    def relabelled(
        self,
        *,
        label_map: Mapping[str, str] | None = None,
        labels: Collection[str] | None = None,
        may_lack: bool = False,
    ) -> Self:
        """Return a copy with its labels renamed, and then only some of them kept.

        Args:
            label_map: The new name of each label that changes. "O" drops a label.
            labels: The only labels to keep, by their new names. They become the `scope`.
            may_lack: Whether `labels` may name one that no entity has.
        """
        names = label_map or {}
        present = set(self.labels)
        if names and not set(names) & present:
            raise InputError(
                f"--label-map renames {', '.join(names)}, but the labels of {self.name} are "
                f"{', '.join(sorted(present))}. Write each pair as DATA=MODEL."
            )
        if unused := sorted(set(names) - present):
            logger.warning("--label-map renames %s, which %s does not use.", unused, self.name)
        view = self
        if labels is not None:
            view = replace(self, scope=frozenset(labels))
        elif self.scope is not None:
            view = replace(self, scope=_renamed(self.scope, names))
        for new in sorted(names.values()):
            if new != "O" and not view.judges(new):
                raise InputError(
                    f"--label-map gives the label {new!r}, which is not in --labels. Add it "
                    "there, or write =O to drop a label."
                )
        dropped = []
        for old in sorted(present):
            if not view.judges(names.get(old, old)):
                dropped.append(old)
        if dropped:
            logger.info("Leaving out the entities labelled %s.", dropped)

        examples = []
        places: dict[Example, str] = {}
        for index, example in enumerate(self.examples):
            spans = set()
            for span in example.entities:
                label = names.get(span.label, span.label)
                if label != "O" and view.judges(label):
                    spans.add(replace(span, label=label))
            fields = dict(example.fields)
            if LABELLED_FOR in fields:
                own = _renamed(self.scope_of(example) or (), names)
                fields[LABELLED_FOR] = json.dumps(sorted(own))
            examples.append(replace(example, entities=tuple(sorted(spans)), fields=fields))
            places.setdefault(examples[-1], self.place(index))
        view = replace(view, examples=examples, places=places)
        absent = sorted(set(labels or ()) - set(view.labels))
        if absent and not may_lack:
            raise InputError(
                f"--labels names {absent[0]!r}, and {self.name} has no such entity (its labels are "
                f"{', '.join(sorted(present))}). Leave it out, or rename one with --label-map."
            )
        return view

    def document_numbers(self) -> NDArray[np.intp]:
        """Number each example's document from 0, as (examples,). One that names none is alone."""
        number_of: dict[str | int, int] = {}
        numbers = []
        for index, example in enumerate(self.examples):
            key = index if example.document is None else example.document
            numbers.append(number_of.setdefault(key, len(number_of)))
        return np.array(numbers, dtype=np.intp)

    def field_values(self, name: str) -> list[str]:
        """Return each example's value of a field, or "(none)".

        Args:
            name: A field that some example has, or "document".
        """
        known: set[str] = set()
        values = []
        for example in self.examples:
            fields = dict(example.fields)
            if example.document is not None:
                fields.setdefault("document", example.document)
            known.update(fields)
            values.append(fields.get(name) or "(none)")
        if name not in known:
            raise InputError(
                f"no record of {self.name} has a field {name!r} with a string or a number in it. "
                f"Its fields are: {', '.join(sorted(known)) or 'none'}."
            )
        return values

    def sha256(self) -> str:
        """Hash the texts and spans, whatever format they came in."""
        digest = hashlib.sha256()
        for example in self.examples:
            spans = [(span.start, span.end, span.label) for span in example.entities]
            digest.update(json.dumps([example.text, spans]).encode())
        return digest.hexdigest()

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(
            sha256=self.sha256(), examples=len(self.examples), entities=self.labels.total()
        )

    def fingerprints(self, role: str) -> dict[str, Fingerprint]:
        """Return its own under a role such as "train", and those of its parts as "train 1"."""
        by_role = {role: self.fingerprint()}
        for number, part in enumerate(self.parts, start=1):
            by_role[f"{role} {number}"] = part
        return by_role

    def warn_if_biased(self) -> None:
        if count := sum(BIASED_SAMPLE in example.fields for example in self.examples):
            logger.warning(
                "%s is a biased sample: `predict --review` chose %d of its texts as the most "
                "doubtful. They suit training, but figures and calibrations from them do not hold "
                "for the rest of your text. `surespan review` draws a fair sample.",
                self.name,
                count,
            )

    @property
    def predicted(self) -> list[int]:
        """List the indices of the examples whose spans are `predict`'s, and not a person's."""
        return [i for i, example in enumerate(self.examples) if PREDICTED_BY in example.fields]

    def require_gold(self) -> None:
        """Refuse `predict`'s output where a corpus is to judge or calibrate a model."""
        if predicted := self.predicted:
            model = self.examples[predicted[0]].fields[PREDICTED_BY]
            raise InputError(
                f"{self.name} is `predict`'s own output, and not gold: {len(predicted)} of "
                f"{counted(len(self.examples), 'example')} hold predictions (first, "
                f"{self.place(predicted[0])}, by {model!r:.40}). A model that is judged by "
                "predictions seems right wherever it agrees with them. Give text that a person "
                "labelled, or answer a sample with `surespan review`. If a person has corrected "
                "every row, add the option corrected=true to the name, as in "
                "found.jsonl::corrected=true."
            )

    def require_entities(self) -> None:
        if not self.labels:
            raise InputError(f"{self.name} has no entities. Give a file with labelled spans.")

    def require_labels_within(
        self,
        known: Collection[str],
        *,
        owner: str = "the model",
        remedy: str = "Rename or remove the others in the file.",
    ) -> None:
        """Raise InputError if the corpus has a label that is not `known`.

        Args:
            known: The labels that are allowed.
            owner: Whose labels those are, for the message.
            remedy: The message's last sentence.
        """
        if unknown := sorted(set(self.labels) - set(known)):
            raise InputError(
                f"{self.name} uses labels that {owner} does not have: "
                f"{', '.join(map(repr, unknown[:10]))}. Its labels are {', '.join(sorted(known))}. "
                f"{remedy}"
            )


def _renamed(labels: Collection[str], names: Mapping[str, str]) -> frozenset[str]:
    return frozenset(names.get(label, label) for label in labels) - {"O"}


@lru_cache(maxsize=256)
def _field_value(kind: TypeAdapter[T], name: str, written: str) -> T:
    try:
        return kind.validate_json(written)
    except ValidationError as error:
        raise InputError(
            f"the field {name} is {written!r:.60}: {explain(error)}. `train` writes that field "
            "when it joins corpora, so rename one of your own."
        ) from None
