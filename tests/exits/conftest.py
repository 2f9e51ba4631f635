import pytest

from surespan import Extractor
from surespan.pipelines.calibrate import calibrate
from surespan.pipelines.export import export
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig
from tests.support import DEV, TRAIN, tiny


@pytest.fixture(scope="session")
def exits_run(built_once, tmp_path_factory):
    """A model of three layers, at whose two exits and last head sentences all stop."""

    def write(out):
        folder = tmp_path_factory.mktemp("deeper")
        encoder = tiny.save_checkpoint(folder / "encoder", tags=None, num_hidden_layers=3)
        settings = {"train": TRAIN, "dev": DEV, "model": str(encoder), "exits": "1,2"}
        settings |= {"loss": "mom", "augment": "mr", "epochs": 8, "lr": 2e-3, "batch_size": 8}
        train(TrainConfig(out=folder / "run", **settings), calibrated=False)
        calibrate(folder / "run", data=DEV, teacher_share=0.4, method="span", out=out)

    return built_once("exits-run", write)


@pytest.fixture(scope="session")
def exits_bundle(built_once, exits_run):
    return built_once("exits-bundle", lambda out: export(exits_run, data=TRAIN, out=out))


@pytest.fixture(scope="session")
def staged(exits_bundle):
    return Extractor.load(exits_bundle, "cpu", "fp32")
