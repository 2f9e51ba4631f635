"""From a teacher and sentences to a trained student."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm
from transformers import set_seed

from surespan.artifacts.history import Epoch
from surespan.artifacts.locate import Location
from surespan.backends import pytorch
from surespan.corpus import Corpus
from surespan.eval.evaluate import outcomes_of
from surespan.extractor import Extractor
from surespan.records import digest
from surespan.spans import Example
from surespan.training.distill.config import DistillConfig
from surespan.training.distill.student import fold_embeddings, new_student
from surespan.training.distill.teacher import CachedTeacher, Lessons
from surespan.training.distill.texts import Rewriter, completed, whole_words
from surespan.training.distill.trainer import seconds_to_learn, teach
from surespan.training.engine import checkpoints
from surespan.training.identity import model_hash
from surespan.training.untrained import default_lr

logger = logging.getLogger(__name__)

_ROWS_TO_TIME = 200
# The student starts further from its goal than an encoder that is only fine-tuned.
_LR_FACTOR = 1.5


@dataclass(frozen=True, kw_only=True)
class Material:
    """What a student learns from and is judged on. `measure` names its F1 on `dev`."""

    sentences: Sequence[str]
    gold: Sequence[Example]
    dev: Corpus
    measure: str
    # The files that the sentences and the gold examples came from.
    sources: Sequence[Path]


def train_student(
    teacher: Extractor,
    base: Location,
    material: Material,
    config: DistillConfig,
    *,
    out: Path,
    cache: Path,
    resume: bool,
    progress: bool,
) -> pytorch.Model:
    """Have the teacher label the sentences and rewritten copies, and train a student on them.

    Args:
        teacher: A tagger with one stage, on PyTorch.
        base: The encoder that the student starts from.
        material: What it learns from and is judged on.
        config: The settings.
        out: The future run. Checkpoints stay beside it, for the caller to clear.
        cache: The folder for the teacher's logits.
        resume: Whether to go on from a killed run's checkpoint.
        progress: Whether to show bars.
    """
    config = config.model_copy(update={"lr": config.lr or _LR_FACTOR * default_lr(base)})
    gold_texts = [example.text for example in material.gold]
    originals = list(dict.fromkeys([*gold_texts, *material.sentences]))
    settings = config.model_dump(exclude={"mixed_precision", "checkpoint_minutes"}) | {
        "teacher": teacher.model_id,
        "student": model_hash(base),
        "texts": digest(originals),
        "train": Corpus("", list(material.gold)).sha256(),
        "dev": material.dev.sha256(),
    }
    checkpoint = checkpoints.find_checkpoint(out, settings, resume=resume)

    set_seed(config.seed)
    model = pytorch.model_of(teacher.backend)
    student = new_student(base, teacher, model).to(model.device)
    cached = CachedTeacher(teacher, cache, sources=material.sources, mixed=config.mixed_precision)
    room = max(0, config.sentences - len(originals))
    copies = min(room, config.copies * len(originals))
    _say_how_long(teacher, cached, student, originals, len(originals) + copies, config)
    lessons = _ask_teacher(
        teacher,
        cached,
        originals,
        material.gold,
        copies=copies,
        words=whole_words(teacher, student.config.vocab_size),
        seed=config.seed,
        progress=progress,
    )
    alone = Extractor(teacher.manifest, teacher.encoder.tokenizer, pytorch.backend_of(student))

    def score(number: int) -> Epoch:
        outcomes = outcomes_of(alone, alone.score(material.dev.texts), material.dev)
        return Epoch(epoch=number, dev_f1=outcomes.scores().f1 or 0.0)

    teach(
        student,
        lessons,
        config,
        out=out,
        settings=settings,
        checkpoint=checkpoint,
        score=score,
        measure=material.measure,
        progress=progress,
    )
    fold_embeddings(student)
    return student.eval()


def _ask_teacher(
    teacher: Extractor,
    cached: CachedTeacher,
    originals: Sequence[str],
    gold: Sequence[Example],
    *,
    copies: int,
    words: Sequence[str],
    seed: int,
    progress: bool,
) -> Lessons:
    """Score the originals, and then up to `copies` texts that have other names in them."""
    gold_by_text = {example.text: example for example in gold}
    gold_corpus = Corpus("", list(gold))
    gold_labels = set(gold_corpus.labels)
    lessons = Lessons(teacher)
    labelled = []
    total = len(originals) + copies
    with tqdm(total=total, desc="Asking the teacher", unit="text", disable=not progress) as bar:
        for chunk in cached.chunks(originals):
            for scored, entities in zip(chunk, teacher.decode_all(chunk), strict=True):
                example = Example(scored.text, tuple(entity.span for entity in entities))
                if scored.text in gold_by_text:
                    given = gold_by_text[scored.text]
                    marked = gold_labels - gold_corpus.silent_on(given, gold_labels)
                    example = completed(given, example, marked)
                    lessons.add(scored, example)
                else:
                    lessons.add(scored)
                labelled.append(example)
            bar.update(len(chunk))
        for chunk in cached.chunks(Rewriter(labelled, words, seed).new_texts(copies)):
            for scored in chunk:
                lessons.add(scored)
            bar.update(len(chunk))
    return lessons


def _say_how_long(
    teacher: Extractor,
    cached: CachedTeacher,
    student: pytorch.Model,
    originals: Sequence[str],
    total: int,
    config: DistillConfig,
) -> None:
    sample = originals[:: math.ceil(len(originals) / _ROWS_TO_TIME)]
    rows = teacher.encode(sample).rows
    # From the seconds for the sample to the minutes for all the sentences.
    scale = total / len(sample) / 60
    started = time.perf_counter()
    cached.run(rows)
    asking = scale * (time.perf_counter() - started)
    epoch = scale * seconds_to_learn(student, rows, mixed=config.mixed_precision)
    learning = config.epochs * epoch
    logger.info(
        "From the start this takes about %.0f minutes: %.0f for the teacher to label up to %d "
        "sentences, and %.0f to train. --set sentences=N changes that.",
        asking + learning,
        asking,
        total,
        learning,
    )
