"""Models by name, which change only under --watch."""

import asyncio
import os
import shutil
import signal
import socket
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest

from surespan import Extractor, InputError
from surespan.artifacts.store import Versions
from surespan.corpus import read_corpus
from surespan.io.files import atomic_directory
from surespan.pipelines.retrain import rollback
from surespan.serving.models import ServedModels
from surespan.serving.settings import Limits
from surespan.serving.sources import as_setting, read_sources
from tests.support import DEV, RELEASED, ROOT, confidences, edit_json
from tests.support.retraining import new_name, store
from tests.support.server import metric_samples, serving, total

OTHER = RELEASED / "tagger-bundle"
TEXTS = read_corpus(DEV).texts[:5]


def eventually(condition):
    for _ in range(1200):
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.1)
    pytest.fail("it never happened")


def put(source, target):
    with atomic_directory(target) as draft:
        shutil.copytree(source, draft, dirs_exist_ok=True)


def model_of(client, **fields):
    return client.post("/extract", json={"texts": TEXTS, **fields}).json()["model"]


def workers(client):
    children = psutil.Process(client.pid).children()
    return [own for own in children if "resource_tracker" not in " ".join(own.cmdline())]


def restart_worker(client):
    [worker] = workers(client)
    worker.kill()
    eventually(lambda: not worker.is_running() and client.get("/readyz").is_success)


def test_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("my model", "a=b,c=d"):
        (tmp_path / name).mkdir()
    found = read_sources(["my model", "a=b,c=d", "ner:latest", "x=default, y=my model"])
    assert [(own.name, own.model, own.can_change) for own in found] == [
        ("my_model", f"{tmp_path}/my model", True),
        ("a_b_c_d", f"{tmp_path}/a=b,c=d", True),
        ("ner", "ner:latest", True),
        ("x", "default", False),
        ("y", f"{tmp_path}/my model", True),
    ]
    assert read_sources([as_setting(found)]) == found
    assert read_sources([])[0].model == "default"
    with pytest.raises(InputError, match="two models are named 'ner'"):
        read_sources(["ner:a", "ner:b"])


def test_each_name_keeps_its_model_and_the_worker_ends_with_the_supervisor(
    serve, bundle, on_onnx, copy, tmp_path
):
    ids = {"mine": on_onnx.model_id, "old": Extractor.load(OTHER).model_id}
    first, second = copy(bundle), copy(OTHER)
    left_by_a_killed_server = tmp_path / f"surespan-models-{'0' * 16}"
    left_by_a_killed_server.mkdir()
    with serving([*serve, f"mine={first}", f"old={second}"], cwd=ROOT, TMPDIR=tmp_path) as client:
        assert not left_by_a_killed_server.exists()
        assert len(list(tmp_path.glob("surespan-models-*/mine.model/model.onnx"))) == 1
        assert {name: own["model"] for name, own in client.get("/models").json().items()} == ids
        assert (model_of(client), model_of(client, model="old")) == (*ids.values(),)
        masked = client.post("/redact", json={"texts": TEXTS, "model": "old"}).json()
        assert masked["model"] == ids["old"]
        refusal = client.post("/extract", json={"texts": TEXTS, "model": "new"})
        assert (refusal.status_code, "mine, old" in refusal.text) == (400, True)
        samples = metric_samples(client)
        assert [total(samples, "surespan_model_texts_total", name=name) for name in ids] == [5, 10]

        put(OTHER, first)
        shutil.rmtree(second)
        restart_worker(client)
        assert (model_of(client), model_of(client, model="old")) == (*ids.values(),)

        [worker] = workers(client)
        os.kill(client.pid, signal.SIGKILL)
        try:
            eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
        finally:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        socket.create_server(("127.0.0.1", client.base_url.port)).close()


def test_watch_switches_under_traffic_and_refuses_a_broken_bundle(serve, bundle, on_onnx, copy):
    other, folder, versions = Extractor.load(OTHER), copy(bundle), Versions(new_name())
    expected = {own.model_id: own.extract(TEXTS) for own in (on_onnx, other)}
    store(versions, bundle)
    command = [*serve, folder, f"tag={versions.name}:latest", "--watch"]
    with serving(command, cwd=ROOT) as client, ThreadPoolExecutor(2) as pool:
        done = threading.Event()

        def traffic(model):
            seen = set()
            while not done.wait(0.01):
                reply = client.post("/extract", json={"texts": TEXTS, "model": model})
                name, results = reply.raise_for_status().json().values()
                found = [e["confidence"] for own in results for e in own["entities"]]
                assert found == pytest.approx(confidences(expected[name]), abs=1e-4)
                seen.add(name)
            return seen

        def loads(outcome):
            return total(metric_samples(client), "surespan_model_loads_total", outcome=outcome)

        clients = [pool.submit(traffic, model) for model in (None, "tag")]
        try:
            put(OTHER, folder)
            store(versions, OTHER)
            eventually(lambda: loads("switched") == 2)
            assert model_of(client) == model_of(client, model="tag") == other.model_id
            rollback(versions.name)
            broken = copy(RELEASED / "mrc-bundle")
            (broken / "config.json").write_text("{}")
            put(broken, folder)
            eventually(lambda: (loads("switched"), loads("refused")) == (3, 1))
            edited = shutil.copytree(bundle, broken.with_name("edited"))
            edit_json(
                edited / "surespan.json", lambda own: own["calibration"].update(temperature=9)
            )
            put(edited, folder)
            eventually(lambda: loads("refused") == 2)
        finally:
            done.set()
        assert [own.result() for own in clients] == [set(expected)] * 2
        assert "config.json does not match" in client.read_log()
        served = [own for own in metric_samples(client) if own.name == "surespan_model_served"]
        now = {own.labels["name"]: own.labels["model"] for own in served if own.value}
        assert now == {"bundle": other.model_id, "tag": on_onnx.model_id}
        restart_worker(client)
        assert model_of(client) == other.model_id


def test_a_replaced_model_ends_its_requests_and_is_then_freed(bundle):
    models = ServedModels(Limits(), worker=0, on_lost=pytest.fail)
    models.serve("a", Extractor.load(bundle))
    backend = weakref.ref(models.default.extractor.backend)
    with models.using("a") as old:
        models.serve("a", Extractor.load(OTHER))
        assert models.default.extractor.backend is not backend()
        assert any(asyncio.run(old.extract(TEXTS)))
        del old
    eventually(lambda: backend() is None)
    models.close()
