"""The inspect stage: reading the corpora once, and checking that held-out data is unseen."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import locate
from surespan.bulk.folders import open_source
from surespan.bulk.reading import ReadOptions
from surespan.bulk.sampling import texts_of
from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.corpus.audit import Audit, audit
from surespan.corpus.joining import as_test_set, labelled_for
from surespan.corpus.splits import without_overlap
from surespan.errors import InputError
from surespan.pipelines.retrain.recipe import Distill, Recipe
from surespan.records import digest
from surespan.training.corpora import train_and_dev
from surespan.training.identity import label_settings, model_hash, source_hashes
from surespan.training.start import Start


@dataclass(frozen=True)
class Inputs:
    """What a retraining reads.

    Attributes:
        start: The model that training starts from.
        corpora: By role: train, dev, held_out, and calibration if that is not dev.
        audit: Their figures and likely mistakes.
        dropped: How many held-out examples were left out for overlapping.
        hashes: Of each corpus by its role, of the models and word lists that training reads
            under "sources", and of the student and its texts under "distill".
        folder: Where the corpora are copied.
    """

    start: Start
    corpora: dict[str, Corpus]
    audit: Audit
    dropped: int
    hashes: dict[str, str]
    folder: Path

    def copy_of(self, role: str) -> Path:
        """Return the file that holds a corpus's copy."""
        return self.folder / f"{role}.jsonl"

    @property
    def files(self) -> list[Path]:
        """List the files of every corpus."""
        files: list[Path] = []
        for corpus in self.corpora.values():
            files += corpus.files
        return files

    def write_copies(self) -> None:
        """Copy the corpora for the stages, so a file that changes cannot get past the checks."""
        for role, corpus in self.corpora.items():
            examples = []
            for example in corpus.examples:
                scope = corpus.scope_of(example)
                examples.append(example if scope is None else labelled_for(example, scope))
            write_corpus(replace(corpus, examples=examples), self.copy_of(role))


def read_inputs(recipe: Recipe) -> Inputs:
    """Read and check a recipe's corpora. Raise InputError if the held-out one was seen."""
    config = recipe.training
    sections = recipe.sections
    start = Start.of(config)
    train, dev = train_and_dev(config, start.labels)
    labels = {*start.labels, *train.labels}
    seen = {"train": train, "dev": dev}
    if sections.calibrate.data:
        seen["calibration"] = as_test_set(read_corpus(sections.calibrate.data), train, labels)
    all_held_out = as_test_set(read_corpus(sections.held_out), train, labels)
    base = start.location

    _check_outside([base.folder], config.out)
    for corpus in (all_held_out, *seen.values()):
        _check_outside(corpus.files, config.out)
    if base.is_artifact and (role := role_in(base.folder, all_held_out)):
        raise InputError(
            f"{all_held_out.name} was the {role} data of {base.name}, so it is not held out from "
            "a model that starts there. Give other text as held_out."
        )
    held_out = without_overlap(all_held_out, seen.values(), drop=sections.drop_overlap)
    corpora = {**seen, "held_out": held_out}
    for role, corpus in corpora.items():
        if role != "train":
            corpus.require_gold()
        corpus.require_entities()
        corpus.require_labels_within(labels, owner=train.name)
    found = audit(*corpora.values(), known=start.labels)
    _log_problems(found, corpora)

    hashes = {role: _corpus_hash(corpus) for role, corpus in corpora.items()}
    hashes["sources"] = digest(source_hashes(config) | label_settings(start, train, dev))
    if sections.distill:
        hashes["distill"] = _distill_hash(sections.distill)
    dropped = len(all_held_out.examples) - len(held_out.examples)
    return Inputs(start, corpora, found, dropped, hashes, config.out / "data")


def _check_outside(paths: Iterable[Path], out: Path) -> None:
    for path in paths:
        if path.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{path} lies in {out}, which each run rewrites. Move it.")


def _log_problems(found: Audit, corpora: dict[str, Corpus]) -> None:
    """Log the problems of the held-out and calibration data. Training logs those of the others."""
    names = {corpora["held_out"].name}
    if "calibration" in corpora:
        names.add(corpora["calibration"].name)
    problems = [problem for problem in found.problems if problem.corpus in names]
    replace(found, corpora=[], problems=problems).log()


def _corpus_hash(corpus: Corpus) -> str:
    of_examples = digest([corpus.sha256(), corpus.document_numbers().tolist()])
    if corpus.scope:
        return digest([of_examples, sorted(corpus.scope)])
    return of_examples


def _distill_hash(section: Distill) -> str:
    """Hash the student and the unlabelled text."""
    texts = hashlib.sha256()
    if section.texts:
        with open_source(section.texts, ReadOptions(text_field=section.text_field)) as opened:
            for text in texts_of(opened.rows, str(section.texts)):
                texts.update(digest(text).encode())
    return digest([model_hash(locate(section.student)), texts.hexdigest()])


def role_in(artifact: Path, corpus: Corpus) -> str | None:
    """Return the role in which a model used this very corpus. A part of it goes unnoticed."""
    sha256 = corpus.sha256()
    for role, fingerprint in read_manifest(artifact).data.items():
        if fingerprint.sha256 == sha256:
            return role
    return None
