"""Which earlier models a new one may replace. Two models match if they share a mark."""

from surespan.artifacts.manifest import Manifest
from surespan.records import BaseCheckpoint, Fingerprint, digest

Marks = frozenset[str]


def same_weights(manifest: Manifest) -> Marks:
    """Match this very model, with its student or exits if it has any, under any calibration."""
    student = manifest.cascade and manifest.cascade.student_sha256
    return frozenset([digest([manifest.weights_sha256, student or manifest.exits_sha256])])


def same_job(manifest: Manifest) -> Marks:
    """Match this very model, and any other result of the commands that made it."""
    texts = manifest.data.get("texts")
    student = manifest.cascade.student if manifest.cascade else None
    if texts and len(manifest.stages) > 1:
        return same_weights(manifest) | same_distilling(manifest, student, texts)
    if student:
        return same_weights(manifest)
    return same_weights(manifest) | _same_teacher(manifest)


def same_training(base: BaseCheckpoint, base_sha256: str | None, train: Fingerprint) -> Marks:
    """Match the models that were trained from this checkpoint on this corpus.

    A hub checkpoint is known by its revision, and a folder by the hash of its files.
    """
    start = [base.name, base.revision] if base.revision else base_sha256
    return frozenset([digest(["train", start, train.sha256])] if start else [])


def same_distilling(teacher: Manifest, student: BaseCheckpoint | None, texts: Fingerprint) -> Marks:
    """Match the models whose student, or else exits, learnt these texts from such a teacher."""
    start = [student.name, student.revision] if student else ["exits"]
    job = ["distill", *start, texts.sha256]
    return frozenset(digest([*job, mark]) for mark in _same_teacher(teacher))


def _same_teacher(manifest: Manifest) -> Marks:
    """Match the model without its student. One that we did not train has only its weights."""
    marks = frozenset([digest([manifest.weights_sha256, None])])
    if manifest.training and (train := manifest.data.get("train")):
        base_sha256 = manifest.training.config.get("model_sha256")
        marks |= same_training(manifest.base_model, base_sha256, train)
    return marks
