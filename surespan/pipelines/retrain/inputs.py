"""The inspect stage: reading the corpora once, and making sure that the held-out one is."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import Location, locate
from surespan.bulk.folders import open_source
from surespan.bulk.reading import ReadOptions
from surespan.bulk.sampling import texts_of
from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.corpus.audit import Audit, audit
from surespan.corpus.splits import without_overlap
from surespan.errors import InputError
from surespan.pipelines.retrain.recipe import Distill, Recipe
from surespan.pipelines.train import train_and_dev
from surespan.records import digest
from surespan.training.identity import model_hash, source_hashes


@dataclass(frozen=True)
class Inputs:
    """The corpora by role: train, dev, held_out, and calibration if that is not dev."""

    corpora: dict[str, Corpus]
    base: Location
    audit: Audit
    dropped: int
    # Of each corpus, and under "sources" of the models and word lists that training reads.
    # "distill" is there if the recipe has that section.
    hashes: dict[str, str]
    folder: Path

    def copy_of(self, role: str) -> Path:
        """The name to read a copy by, which keeps the labels that the corpus was labelled for."""
        scope = self.corpora[role].scope
        return self.folder / f"{role}.jsonl{'::labels=' + '+'.join(sorted(scope)) if scope else ''}"

    @property
    def files(self) -> list[Path]:
        return [file for corpus in self.corpora.values() for file in corpus.files]

    def write_copies(self) -> None:
        """Copy the corpora for the stages, so a file that changes cannot get past the checks."""
        for role, corpus in self.corpora.items():
            write_corpus(corpus, self.folder / f"{role}.jsonl")


def read_inputs(recipe: Recipe) -> Inputs:
    config, sections = recipe.training, recipe.sections
    seen = dict(zip(("train", "dev"), train_and_dev(config), strict=True))
    if sections.calibrate.data:
        seen["calibration"] = read_corpus(sections.calibrate.data)
    whole, base = read_corpus(sections.held_out), locate(config.model)
    for path in (base.folder, *whole.files, *(f for c in seen.values() for f in c.files)):
        if path.resolve().is_relative_to(config.out.resolve()):
            raise InputError(f"{path} lies in {config.out}, which each run rewrites. Move it.")
    if base.is_artifact and (role := role_in(base.folder, whole)):
        raise InputError(
            f"{whole.name} was the {role} data of {base.name}, so it is not held out from a model "
            "that starts there. Give other text as held_out."
        )
    held_out = without_overlap(whole, seen.values(), drop=sections.drop_overlap)
    corpora = {**seen, "held_out": held_out}
    for role, corpus in corpora.items():
        if role != "train":
            corpus.require_gold()
        corpus.require_entities()
        corpus.require_labels_within(seen["train"].labels, owner=seen["train"].name)

    found = audit(*corpora.values())
    # Training reports on its own two.
    later = {corpus.name for role, corpus in corpora.items() if role not in ("train", "dev")}
    replace(found, corpora=[], problems=[p for p in found.problems if p.corpus in later]).log()
    hashes = {
        role: digest([corpus.sha256(), corpus.document_numbers().tolist()])
        for role, corpus in corpora.items()
    }
    for role, corpus in corpora.items():
        if corpus.scope:
            hashes[role] = digest([hashes[role], sorted(corpus.scope)])
    hashes["sources"] = digest(source_hashes(config))
    if sections.distill:
        hashes["distill"] = _distill_hash(sections.distill)
    dropped = len(whole.examples) - len(held_out.examples)
    return Inputs(corpora, base, found, dropped, hashes, config.out / "data")


def _distill_hash(section: Distill) -> str:
    """Of the student and the unlabelled text."""
    texts = hashlib.sha256()
    if section.texts:
        with open_source(section.texts, ReadOptions(text_field=section.text_field)) as opened:
            for text in texts_of(opened.rows, str(section.texts)):
                texts.update(digest(text).encode())
    return digest([model_hash(locate(section.student)), texts.hexdigest()])


def role_in(artifact: Path, corpus: Corpus) -> str | None:
    """Return the role in which a model used this very corpus. A part of it goes unnoticed."""
    used, sha256 = read_manifest(artifact).data, corpus.sha256()
    return next((role for role, data in used.items() if data.sha256 == sha256), None)
