"""The spaCy component `surespan`, which spaCy finds by its entry point."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans, minibatch

from surespan.artifacts.folder import atomic_artifact, copy_files, write_manifest
from surespan.backends.base import Device
from surespan.confidence.efforts import Effort
from surespan.extractor import Extractor
from surespan.io.files import PathName, write_text
from surespan.rules import Rules
from surespan.spans import Entity

# Their names in a saved pipeline.
_MODEL = "model"
_RULES = "rules.json"


@Language.factory(
    "surespan",
    default_config={
        "model": "default",
        "rules": None,
        "labels": None,
        "threshold": None,
        "device": "auto",
        "precision": "auto",
        "effort": "balanced",
    },
    assigns=["doc.ents", "doc.spans", "token.ent_iob", "token.ent_type"],
)
def make_component(
    nlp: Language,
    name: str,
    model: str,
    rules: str | None,
    labels: list[str] | None,
    threshold: float | None,
    device: Device,
    precision: str,
    effort: Effort,
) -> "SurespanComponent":
    """Make the component. Its settings are those of `Extractor.load` and `Extractor.extract`."""
    return SurespanComponent(
        name,
        model,
        rules=rules,
        labels=labels,
        threshold=threshold,
        device=device,
        precision=precision,
        effort=effort,
    )


class SurespanComponent:
    """Sets `doc.ents`, `doc.spans[name]`, `span._.confidence` and `doc._.surespan`.

    The model is opened at its first use, since `spacy.load` makes a component before it says
    where the saved files are.

    Args:
        name: The component's name in the pipeline, and the key of its spans.
        model, rules, device, precision, effort: As `Extractor.load` takes them.
        labels, threshold: As `Extractor.extract` takes them.
    """

    def __init__(
        self,
        name: str,
        model: str,
        *,
        rules: str | None,
        labels: Sequence[str] | None,
        threshold: float | None,
        device: Device,
        precision: str,
        effort: Effort,
    ) -> None:
        self.name = name
        self._model = model
        self._rules = rules
        self._labels = labels
        self._threshold = threshold
        self._device = device
        self._precision = precision
        self._effort = effort
        self._extractor: Extractor | None = None
        _add_extensions()

    @property
    def extractor(self) -> Extractor:
        if self._extractor is None:
            self._extractor = Extractor.load(
                self._model, self._device, self._precision, effort=self._effort, rules=self._rules
            )
        return self._extractor

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        """Annotate documents in place and yield them, with `batch_size` of them in each call."""
        _add_extensions()
        for batch in minibatch(docs, batch_size):  # type: ignore[no-untyped-call]
            texts = [doc.text for doc in batch]
            found = self.extractor.extract(texts, threshold=self._threshold, labels=self._labels)
            yield from map(self._annotated, batch, found)

    def _annotated(self, doc: Doc, entities: list[Entity]) -> Doc:
        doc._.surespan = [entity.as_dict(with_source=True) for entity in entities]
        spans = [_widened(doc, entity) for entity in entities]
        # spaCy keeps one value for spans with the same edges: that of the first, as in `ents`.
        for span, entity in reversed(list(zip(spans, entities, strict=True))):
            span._.confidence = entity.confidence
        doc.spans[self.name] = spans
        # As with spaCy's `ner`, what an earlier component found or blocked stays.
        free = [span for span in spans if _is_free(span)]
        doc.set_ents([*doc.ents, *filter_spans(free)], blocked=_blocked(doc))
        return doc

    def to_disk(self, path: PathName, *, exclude: Iterable[str] = ()) -> None:
        """Save the run or bundle and the rules. A checkpoint is opened again by its name."""
        folder = Path(path)
        extractor = self.extractor
        folder.mkdir(parents=True, exist_ok=True)
        manifest = extractor.manifest
        if manifest.files and extractor.origin:
            with atomic_artifact(folder / _MODEL, manifest.kind, overwrite=True) as draft:
                copy_files(manifest.files, extractor.origin.folder, draft)
                write_manifest(draft, manifest)
        if extractor.rules:
            write_text(folder / _RULES, extractor.rules.as_json(), sources=extractor.rules.files)

    def from_disk(self, path: PathName, *, exclude: Iterable[str] = ()) -> "SurespanComponent":
        """Open the model and the rules that `to_disk` saved in the folder `path`."""
        folder = Path(path)
        model: Path | str = folder / _MODEL
        if not (folder / _MODEL).is_dir():
            model = self._model
        rules = None
        if self._rules:
            rules = Rules.from_json((folder / _RULES).read_text("utf-8"))
            # Its lists are the user's names, so another copy is no more open than this one.
            rules.files.append(folder / _RULES)
        self._extractor = Extractor.load(
            model, self._device, self._precision, effort=self._effort, rules=rules
        )
        return self


def _widened(doc: Doc, entity: Entity) -> Span:
    """Return the tokens that an entity touches."""
    span = doc.char_span(entity.start, entity.end, entity.label, alignment_mode="expand")
    assert span is not None
    return span


def _is_free(span: Span) -> bool:
    return all(token.ent_iob_ in ("", "O") for token in span)


def _blocked(doc: Doc) -> list[Span]:
    """List the tokens that may be in no entity, which have the tag B and no type."""
    blocked = []
    for token in doc:
        if token.ent_iob_ == "B" and not token.ent_type:
            blocked.append(doc[token.i : token.i + 1])
    return blocked


def _add_extensions() -> None:
    """Register our attributes. They belong to a process, and a pickle may be in a new one."""
    if not Span.has_extension("confidence"):
        Span.set_extension("confidence", default=None)
    if not Doc.has_extension("surespan"):
        Doc.set_extension("surespan", default=None)
