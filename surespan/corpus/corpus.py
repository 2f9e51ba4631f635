"""Labelled examples, whatever format they came in."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from surespan.corpus.source import Bounds
from surespan.errors import InputError
from surespan.formatting import counted
from surespan.records import Fingerprint
from surespan.spans import Example, Span

logger = logging.getLogger(__name__)

# The field with which `predict --review` marks a text as chosen for being hard.
BIASED_SAMPLE = "biased_sample"
# The field that marks an example whose spans are a model's. As a field, it stays in every copy.
PREDICTED_BY = "predicted_by"


@dataclass(frozen=True)
class Corpus:
    """Examples, and a name for them in messages."""

    name: str
    examples: list[Example]
    # The only labels that it was labelled for, where that is known to be fewer than a model's.
    scope: frozenset[str] | None = None
    # The rest is known only of a corpus that was read. First, the files that no output may replace.
    files: tuple[Path, ...] = field(default=(), compare=False)
    # What the reader left out or mended, with the places.
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)
    # These two are not by position, so they stay true of any selection of the examples.
    places: Mapping[Example, str] = field(default_factory=dict, compare=False, repr=False)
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
        return Counter(span.label for example in self.examples for span in example.entities)

    @property
    def gold(self) -> list[tuple[Span, ...]]:
        return [example.entities for example in self.examples]

    def place(self, index: int) -> str:
        """Where a user finds an example, such as "line 812"."""
        return self.places.get(self.examples[index], f"example {index + 1}")

    def judges(self, label: str) -> bool:
        """Whether the absence of a span with this label means that there is none."""
        return self.scope is None or label in self.scope

    def relabelled(
        self, *, label_map: Mapping[str, str] | None = None, labels: Collection[str] | None = None
    ) -> Self:
        """Rename labels by `label_map`, where "O" drops one, and then keep only `labels`."""
        names = label_map or {}
        if names and not set(names) & set(self.labels):
            raise InputError(
                f"--label-map renames {', '.join(names)}, but the labels of {self.name} are "
                f"{', '.join(sorted(self.labels))}. Write each pair as DATA=MODEL."
            )
        if unused := sorted(set(names) - set(self.labels)):
            logger.warning("--label-map renames %s, which %s does not use.", unused, self.name)
        view = replace(self, scope=self.scope if labels is None else frozenset(labels))
        if stray := sorted(new for new in names.values() if new != "O" and not view.judges(new)):
            raise InputError(
                f"--label-map gives the label {stray[0]!r}, which is not in --labels. Add it "
                "there, or write =O to drop a label."
            )
        if dropped := sorted(old for old in self.labels if not view.judges(names.get(old, old))):
            logger.info("Leaving out the entities labelled %s.", dropped)

        def kept(example: Example) -> tuple[Span, ...]:
            spans = {replace(s, label=names.get(s.label, s.label)) for s in example.entities}
            return tuple(sorted(s for s in spans if s.label != "O" and view.judges(s.label)))

        view = replace(view, examples=[replace(e, entities=kept(e)) for e in self.examples])
        if absent := sorted(set(labels or ()) - set(view.labels)):
            raise InputError(
                f"--labels names {absent[0]!r}, and {self.name} has no such entity (its labels are "
                f"{', '.join(sorted(self.labels))}). Leave it out, or rename one with --label-map."
            )
        return view

    def document_numbers(self) -> NDArray[np.intp]:
        """Each example's document, counted from 0. One that names none is a document by itself."""
        numbers: dict[str | int, int] = {}
        keys = (i if e.document is None else e.document for i, e in enumerate(self.examples))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)

    def field_values(self, name: str) -> list[str]:
        records = [{"document": example.document, **example.fields} for example in self.examples]
        known = {key for record in records for key, value in record.items() if value is not None}
        if name not in known:
            raise InputError(
                f"no record of {self.name} has a field {name!r} with a string or a number in it. "
                f"Its fields are: {', '.join(sorted(known)) or 'none'}."
            )
        return [record.get(name) or "(none)" for record in records]

    def sha256(self) -> str:
        """A hash of the texts and spans, whatever format they came in."""
        digest = hashlib.sha256()
        for example in self.examples:
            spans = [(span.start, span.end, span.label) for span in example.entities]
            digest.update(json.dumps([example.text, spans]).encode())
        return digest.hexdigest()

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(
            sha256=self.sha256(), examples=len(self.examples), entities=self.labels.total()
        )

    def warn_if_biased(self) -> None:
        if count := sum(BIASED_SAMPLE in example.fields for example in self.examples):
            logger.warning(
                "%s is a biased sample: `predict --review` chose %d of its texts as the least "
                "certain. They suit training, but figures and calibrations from them do not hold "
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
        if unknown := sorted(set(self.labels) - set(known)):
            raise InputError(
                f"{self.name} uses labels that {owner} does not have: "
                f"{', '.join(map(repr, unknown[:10]))}. Its labels are {', '.join(sorted(known))}. "
                f"{remedy}"
            )
