"""A teacher and unlabelled text to a run that holds that teacher, and a student or exits."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Literal

from surespan.artifacts.folder import atomic_artifact, check_target, write_manifest
from surespan.artifacts.lineage import same_distilling
from surespan.artifacts.locate import Location, ModelName, locate, weights_of
from surespan.artifacts.manifest import Manifest
from surespan.artifacts.stages import EXITS_FILE, STUDENT, Student
from surespan.backends.backend import Backend
from surespan.backends.base import Device
from surespan.backends.references import make_references, settle_padding
from surespan.bulk.folders import open_source
from surespan.bulk.reading import InputFormat, ReadOptions
from surespan.bulk.sampling import sample_texts, texts_of
from surespan.corpus import Corpus, read_corpus
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.extras import library_versions, require
from surespan.io.files import PathName
from surespan.io.text import input_name
from surespan.pipelines.save import write_files
from surespan.pipelines.train import require_one_process
from surespan.records import Fingerprint
from surespan.spans import Example
from surespan.training.config import working_folder
from surespan.training.distill.config import DEFAULT_STUDENT, DistillConfig
from surespan.training.distill.texts import sentences_of

if TYPE_CHECKING:
    from surespan.backends.pytorch import Model
    from surespan.calibration.routing import Curve

logger = logging.getLogger(__name__)

# In points. Most sentences on which the two disagree are hard for the teacher too.
_AGREEMENT_LOSS = 2.0
_FEWEST_SENTENCES = 50
_HELD_OUT_SHARE = 0.15
_MOST_HELD_OUT = 2_000
_BYTES_IN_A_SENTENCE = 250


@dataclass(frozen=True)
class Distilled:
    """The run, and its curve. Without labels, the curve's `f1` is agreement with the teacher."""

    manifest: Manifest
    curve: "Curve"
    has_labels: bool


class _Fingerprinted:
    """Texts that can be read only once, and that are hashed on their way through."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = texts
        self._hash = hashlib.sha256()
        self._count = 0

    def __iter__(self) -> Iterator[str]:
        for text in self._texts:
            self._hash.update(text.encode(errors="surrogatepass") + b"\0")
            self._count += 1
            yield text

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(sha256=self._hash.hexdigest(), examples=self._count, entities=0)


def distill(
    model: ModelName,
    *,
    texts: PathName,
    out: PathName,
    dev: PathName | None = None,
    train: PathName | None = None,
    unseen: Sequence[PathName] = (),
    student: ModelName = DEFAULT_STUDENT,
    exits: Sequence[int] | Literal["auto"] | None = None,
    max_f1_loss: float | None = None,
    teacher_share: float | None = None,
    config: DistillConfig | None = None,
    cache: PathName | None = None,
    resume: bool = False,
    format: InputFormat = "auto",
    text_field: str = "text",
    encoding: str | None = None,
    device: Device = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> Distilled:
    """Train a student or exits, choose which sentences go on from there, and write a run.

    Args:
        model: The teacher: a tagger's run or checkpoint, a built-in model or a hub model's bundle.
        texts, format, text_field, encoding: Unlabelled text, as `predict` takes it.
        out: The run's folder.
        dev: Labelled text, on which the rule and the confidence are fitted. Without it some of
            `texts` is held out, and the teacher's own entities stand in for the labels.
        train: Labelled text to learn from too.
        unseen: Corpora, such as a test set, whose sentences are to be left out of `texts`.
        student: A small encoder's hub name or folder.
        exits: In place of a student, the teacher's layers that get a head, or "auto".
        max_f1_loss: The points of F1, or of agreement, that the result may lose.
        teacher_share: In place of that, the share of the pieces for the last stage. 0 is none.
        config: The settings of `--set`.
        cache: A folder in which the teacher's outputs are kept for later runs.
        resume: Whether to go on from a killed run's checkpoint.
        overwrite: Replace a model in `out` that is not from the same teacher, student and texts.
        device: Where the teacher runs and the student trains.
        progress: Whether to show bars on a terminal.
    """
    require("torch", "transformers", "accelerate", "optuna", extra="train", purpose="distilling")
    require_one_process("distill", "Run it by itself.")
    # These need the [train] extra, or are slow to import.
    from surespan.backends import pytorch
    from surespan.calibration.labels import fit_labels
    from surespan.calibration.routing import F1_LOSS, RoutingGoal, choose_routing
    from surespan.calibration.scorer import Scorer
    from surespan.eval.evaluate import check_labels, silent_on_taught
    from surespan.training.distill.distilling import Material, train_student
    from surespan.training.distill.teacher import CACHE_FILES
    from surespan.training.engine.checkpoints import clear_checkpoints, working_on

    if max_f1_loss is None and teacher_share is None:
        max_f1_loss = F1_LOSS if dev else _AGREEMENT_LOSS
    goal = RoutingGoal(max_f1_loss, teacher_share)
    config = config or DistillConfig()
    out = Path(out)
    check_target(out, "run", replaces=None, overwrite=overwrite)
    base = None
    if exits is None:
        base = locate(student)
    else:
        _refuse_student_options(student, train, cache, config)
    source, teacher = _open_teacher(locate(model), device)
    labelled = None
    if dev:
        labelled = silent_on_taught(teacher, read_corpus(dev))
        labelled.require_entities()
        check_labels(teacher, labelled)
    gold = Corpus("no labelled text", [])
    if train:
        gold = read_corpus(train)
        gold.require_labels_within(teacher.labels)

    options = ReadOptions(format=format, text_field=text_field, encoding=encoding)
    with open_source(Path(texts), options) as opened:
        all_texts = _Fingerprinted(texts_of(opened.rows, input_name(Path(texts))))
        sample_bytes = _BYTES_IN_A_SENTENCE * config.sentences
        sample = sample_texts(all_texts, size=sample_bytes, random=Random(config.seed))
    origin = base.origin if base else None
    earlier = same_distilling(teacher.manifest, origin, all_texts.fingerprint())
    check_target(out, "run", replaces=earlier, overwrite=overwrite)
    sentences = sentences_of(teacher, sample)
    if len(sentences) < _FEWEST_SENTENCES:
        raise InputError(
            f"{texts} has {len(sentences)} distinct sentences, and distilling needs at least "
            f"{_FEWEST_SENTENCES}. Give thousands if you have them."
        )
    judge = labelled or _labelled_by(teacher, sentences)
    held_out = _held_out_texts(teacher, judge, unseen)
    learnable = [sentence for sentence in sentences if sentence not in held_out]
    material = Material(
        sentences=learnable[: config.sentences],
        gold=_examples_apart_from(held_out, teacher, gold),
        dev=judge,
        measure="dev F1" if labelled else "agreement with the teacher",
        sources=[Path(texts), *gold.files],
    )
    if not (material.sentences or material.gold):
        raise InputError(
            f"all of {texts} is in {dev} too, which must stay unseen. Give other text."
        )

    work = working_folder(out)
    with working_on(out):
        if base:
            trained = train_student(
                teacher,
                base,
                material,
                config,
                out=out,
                cache=Path(cache or work),
                resume=resume,
                progress=progress,
            )
            extractor = _as_cascade(teacher, trained, base)
        else:
            assert exits is not None
            extractor = _with_new_exits(teacher, exits, material.sentences, config, progress)
        extractor = extractor.changed(
            data={**teacher.manifest.data, "texts": all_texts.fingerprint()},
            libraries=library_versions(),
        )
        scorer = Scorer(progress=progress)
        extractor, curve = choose_routing(extractor, [judge], goal, scorer)
        if labelled:
            extractor = fit_labels(extractor, labelled, scorer=scorer).extractor
        else:
            extractor = _without_precision_goal(extractor)
        extractor = _with_teacher_as_best(extractor, teacher.manifest)
        with atomic_artifact(out, "run", replaces=earlier, overwrite=overwrite) as draft:
            write_files(teacher, source, draft)
            if heads := pytorch.last_stage(extractor.backend).exits:
                heads.save(draft)
            else:
                pytorch.save_student(trained, draft)
            manifest = write_manifest(draft, extractor.manifest)
        clear_checkpoints(out)
        if not cache:
            for path in work.glob(CACHE_FILES):
                path.unlink()
    return Distilled(manifest, curve, has_labels=bool(labelled))


def _refuse_student_options(
    student: ModelName, train: PathName | None, cache: PathName | None, config: DistillConfig
) -> None:
    given = {"--student": student != DEFAULT_STUDENT, "--train": train, "--cache": cache}
    for name in config.model_fields_set & {"batch_size", "checkpoint_minutes"}:
        given[f"--set {name}"] = True
    for option, is_given in given.items():
        if is_given:
            raise InputError(f"{option} is for a student, and --exits trains none. Leave one out.")


def _with_new_exits(
    teacher: Extractor,
    layers: Sequence[int] | Literal["auto"],
    sentences: Sequence[str],
    config: DistillConfig,
    progress: bool,
) -> Extractor:
    # These need the [train] extra.
    from surespan.backends import pytorch
    from surespan.training.distill.exits import train_exits
    from surespan.training.exits import usual_exits, with_exits

    if layers == "auto":
        layers = usual_exits(pytorch.model_of(teacher.backend).config.num_hidden_layers)
    shuffled = Random(config.seed).sample(sentences, len(sentences))
    return with_exits(teacher, train_exits(teacher, layers, shuffled, config, progress=progress))


def _with_teacher_as_best(extractor: Extractor, teacher: Manifest) -> Extractor:
    """Give effort best the calibration that the teacher has, and so the teacher's very answers."""
    if not teacher.is_calibrated:
        return extractor
    routing = extractor.manifest.at("best").routing
    best = teacher.at_effort().model_copy(update={"routing": routing})
    return extractor.changed(efforts={**extractor.manifest.efforts, "best": best})


def _open_teacher(source: Location, device: Device) -> tuple[Location, Extractor]:
    """Return the teacher in PyTorch, and where its weights are. It may have had another student."""
    teacher = Extractor.load(source, device)
    manifest = teacher.manifest
    if manifest.head == "mrc":
        raise InputError(
            "the model has the MRC head, which reads a sentence once for each label, and only a "
            "tagger can be distilled. Train one with --head tagger."
        )
    if manifest.kind == "bundle":
        source = weights_of(source)
        weights = Extractor.load(source, device)
        teacher = weights.changed(lowest_confidence=manifest.lowest_confidence)
        if "calibration" in manifest.data:
            preset = manifest.last_stage_alone().preset()
            teacher = teacher.changed(**dict(teacher.manifest.with_preset(preset)))
    return source, _last_stage_alone(teacher)


def _held_out_texts(teacher: Extractor, dev: Corpus, unseen: Sequence[PathName]) -> set[str]:
    """Collect the texts that the student must not learn from, and each of their sentences."""
    texts = list(dev.texts)
    for path in unseen:
        texts.extend(read_corpus(path).texts)
    return {*texts, *sentences_of(teacher, texts)}


def _examples_apart_from(held_out: set[str], teacher: Extractor, gold: Corpus) -> list[Example]:
    examples = []
    for example in gold.examples:
        if held_out.isdisjoint([example.text, *sentences_of(teacher, [example.text])]):
            examples.append(example)
    return examples


def _as_cascade(teacher: Extractor, student: "Model", base: Location) -> Extractor:
    """Put a trained student, which started from `base`, in front of its teacher."""
    from surespan.backends import pytorch  # It needs the [train] extra.

    stage = pytorch.TorchStage(student)
    references = make_references(teacher.encoder, Backend(stage))
    settle_padding(references, [stage])
    described = Student(base_model=base.origin, weights_sha256=pytorch.weights_sha256(student))
    manifest = teacher.manifest.with_student(described, references)
    backend = Backend.of([stage, teacher.backend.stage(0)], manifest.routing)
    # A recall goal held for the teacher alone.
    return Extractor(manifest.changed(masking=None), teacher.encoder.tokenizer, backend)


def _last_stage_alone(model: Extractor) -> Extractor:
    from surespan.backends import pytorch  # It needs the [train] extra.

    manifest = model.manifest.last_stage_alone()
    files = {
        name: sha
        for name, sha in manifest.files.items()
        if not name.startswith((STUDENT, EXITS_FILE))
    }
    backend = pytorch.model_alone(model.backend)
    return Extractor(manifest.changed(files=files), model.encoder.tokenizer, backend)


def _labelled_by(teacher: Extractor, sentences: Sequence[str]) -> Corpus:
    """Hold out the first sentences, with the teacher's entities for their labels."""
    texts = sentences[: min(round(_HELD_OUT_SHARE * len(sentences)), _MOST_HELD_OUT)]
    examples = []
    for text, entities in zip(texts, teacher.extract(texts, threshold=0), strict=True):
        examples.append(Example(text, tuple(entity.span for entity in entities)))
    if not any(example.entities for example in examples):
        raise InputError(
            f"the teacher finds no entity in {len(texts)} held-out sentences, so nothing could "
            "judge what learns from it. Give text that has names, or --dev."
        )
    return Corpus("the held-out sentences", examples)


def _without_precision_goal(extractor: Extractor) -> Extractor:
    logger.warning(
        "With no labels the model keeps its teacher's calibration, less any precision goal. "
        "`surespan review` shows whether that holds."
    )
    calibration = extractor.manifest.calibration.model_copy(update={"threshold": None})
    return extractor.changed(calibration=calibration)
