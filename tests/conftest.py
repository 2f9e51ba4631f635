import gc
import logging
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from playwright.sync_api import expect

from surespan import Extractor
from surespan.backends.onnx.choice import check_device, precisions_here
from surespan.calibration import temperature
from surespan.cli import main
from surespan.pipelines.export import export
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig
from tests.cuda import machine as stand_ins
from tests.support import DEV, ROOT, TRAIN, tiny, vulkan
from tests.support.browser import chromium, find_chromium

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=200)
settings.load_profile("seeded")


# Each of these folders builds costly models or servers of its own, and so stays in one process.
# They go first, so that the processes end together.
_KEPT_TOGETHER = ["retrain", "serving", "cascade", "exits"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def group(item):
        folder = item.path.parent.name
        if folder in _KEPT_TOGETHER:
            return _KEPT_TOGETHER.index(folder), folder
        return len(_KEPT_TOGETHER), f"{folder}-{item.path.stem}"

    items.sort(key=lambda item: group(item)[0])
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)[1]))


def pytest_configure(config):
    # BentoML reads these when it is first imported. Tests must not touch the user's own store.
    home = tempfile.TemporaryDirectory()
    config.add_cleanup(home.cleanup)
    os.environ.update(BENTOML_HOME=home.name, BENTOML_DO_NOT_TRACK="true")
    for name in [name for name in os.environ if name.startswith("SURESPAN_")]:
        if name != "SURESPAN_DATA":
            del os.environ[name]
    os.environ["SURESPAN_CACHE"] = str(Path(home.name, "cache"))
    # Each process has a core, which another's idle ONNX Runtime threads would spin on.
    if hasattr(config, "workerinput"):
        os.environ["SURESPAN_THREADS"] = "1"


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Trainer and the exporters collect garbage often, and would walk every imported module."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def full_temperature_trials():
    """The full search would be half of a tiny run's time. tests/eval/test_calibrate.py runs it."""
    full, temperature.TRIALS = temperature.TRIALS, 20
    return full


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("SURESPAN_DATA")
    if not folder or not (ROOT / folder).is_dir():
        pytest.skip("SURESPAN_DATA does not name a folder of corpora (see CONTRIBUTING.md)")
    return ROOT / folder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny.save_checkpoint(tmp_path_factory.mktemp("encoder"), tags=None)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return tiny.save_checkpoint(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="session")
def built_once(tmp_path_factory, worker_id):
    """The folder of a model, which the first process to ask for it writes."""
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent

    def build(name, write):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / name).exists():
                write(shared / name)
        return shared / name

    return build


@pytest.fixture(scope="session")
def run(built_once, encoder):
    settings = {"train": TRAIN, "dev": DEV, "model": str(encoder), "loss": "mom", "augment": "mr"}
    settings |= {"epochs": 10, "lr": 2e-3, "batch_size": 8}
    return built_once("run", lambda out: train(TrainConfig(out=out, **settings)))


@pytest.fixture(scope="session")
def bundle(built_once, run):
    return built_once("bundle", lambda out: export(run, data=DEV, out=out, precisions=["fp32"]))


@pytest.fixture(scope="session")
def full_bundle(built_once, run, bundle):
    def write(out):
        with pytest.MonkeyPatch.context() as patch:
            _reuse_graph(bundle, patch)
            export(run, data=TRAIN, out=out, precisions=["fp16", "int8"])

    return built_once("full", write)


@pytest.fixture
def traced_run(run, bundle, monkeypatch):
    """`run`, for a test of what follows the tracing, which is nearly all of an export's time."""
    _reuse_graph(bundle, monkeypatch)
    return run


def _reuse_graph(bundle, patch):
    patch.setattr(
        "surespan.export.with_transformers.write_graph",
        lambda _model, _sample, graph: shutil.copyfile(bundle / "model.onnx", graph),
    )


@pytest.fixture(scope="session")
def on_pytorch(run):
    return Extractor.load(run)


@pytest.fixture(scope="session")
def on_onnx(bundle):
    return Extractor.load(bundle)


@pytest.fixture
def copy(tmp_path):
    """Copy a shared folder, to damage it."""
    return lambda folder: Path(shutil.copytree(folder, tmp_path / folder.name))


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        yield page
        assert errors == []


@pytest.fixture(scope="session")
def cuda_libraries(built_once):
    if sys.platform != "linux" or not stand_ins.PROVIDER.exists() or not shutil.which("cc"):
        pytest.skip("the stand-ins need Linux, onnxruntime-gpu and a C compiler")
    return built_once("cuda-libraries", stand_ins.build)


@pytest.fixture
def machine(cuda_libraries, tmp_path):
    return stand_ins.Machine(cuda_libraries, tmp_path)


@pytest.fixture
def software_gpu(monkeypatch):
    """Let WebGPU run on a software driver, here and in any child. Gives its precisions."""
    for name, value in vulkan.settings_for(vulkan.LAVAPIPE or vulkan.SWIFTSHADER).items():
        monkeypatch.setenv(name, value)
    check_device("webgpu")
    precisions = precisions_here("webgpu")
    assert "fp16" in precisions or not vulkan.LAVAPIPE
    return precisions


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the real command line in this process. An unhandled exception fails the test."""
    logger = logging.getLogger("surespan")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)

    def invoke(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Result(stop.value.code, *capsys.readouterr())

    return invoke
