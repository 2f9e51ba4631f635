import pytest

from surespan.pipelines.train import train
from surespan.training.config import TrainConfig
from tests.support import DEV, read_jsonl, write_jsonl


@pytest.fixture
def small(tmp_path, encoder):
    """The settings of a run on 16 sentences."""
    data = str(write_jsonl(tmp_path / "small.jsonl", read_jsonl(DEV)[:16]))
    paths = {"train": data, "dev": data, "model": str(encoder), "out": str(tmp_path / "run")}
    return {**paths, "epochs": 1, "lr": 5e-3, "batch_size": 4}


@pytest.fixture
def train_small(small):
    return lambda **settings: train(TrainConfig(**small | settings))
