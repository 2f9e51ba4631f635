"""A cascade's student, whose two files lie beside those of its teacher's checkpoint."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from surespan.artifacts.locate import Location
from surespan.artifacts.stages import StageSpec
from surespan.backends.pytorch.checkpoints import Model, load_model, quiet_transformers
from surespan.io.files import writing

# By their names in a separate checkpoint.
_FILES = {"config.json": "student.config.json", "model.safetensors": "student.safetensors"}


def load_stage(run: Location, stage: StageSpec) -> Model:
    """Load the model of one of a run's stages, on the CPU."""
    if stage.student is None:
        return load_model(run)
    return load_student(run)


def load_student(run: Location) -> Model:
    """Load the student that `save_student` wrote into a run, on the CPU."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, stored in _FILES.items():
            shutil.copyfile(run.folder / stored, Path(scratch, name))
        return load_model(replace(run, folder=Path(scratch)))


def save_student(student: Model, folder: Path) -> None:
    """Write a student's config and weights into the folder of its teacher's run."""
    with tempfile.TemporaryDirectory() as scratch, quiet_transformers(), writing(Path(scratch)):
        student.save_pretrained(scratch)
        for name, stored in _FILES.items():
            shutil.copyfile(Path(scratch, name), folder / stored)
