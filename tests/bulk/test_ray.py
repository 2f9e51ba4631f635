"""On a real cluster of this machine's cores, which listens on loopback alone."""

import ipaddress
import shutil
import socket

import psutil
import pytest

from surespan.artifacts.locate import locate
from surespan.backends.onnx.choice import choose_provider
from surespan.bulk.answers import in_process
from surespan.bulk.cluster import connected
from surespan.bulk.rows import Chunk, InputRow
from surespan.errors import InputError
from surespan.pipelines.predict import predict
from tests.support import write_jsonl
from tests.support.bulk import numbered_records, start


def ray_processes():
    return psutil.Process().children(recursive=True)


def test_a_cluster_gives_what_one_process_gives(bundle, on_onnx, tmp_path, copy, monkeypatch):
    """One test, as a cluster takes many seconds to start."""
    monkeypatch.setenv("SURESPAN_THREADS", "2")
    # At Ray's usual low priority, a worker takes 40 s to start beside the other tests.
    monkeypatch.setenv("RAY_worker_niceness", "0")
    others = set(ray_processes())
    with connected("local"):
        import ray

        check_the_command(bundle, tmp_path, ray.get_runtime_context().gcs_address)
        monkeypatch.setattr("surespan.bulk.on_ray._ROUND_ON_A_CORE", 12)
        check_rounds_and_a_lost_worker(copy(bundle), on_onnx)
        ends = [
            ipaddress.ip_address(end.ip.removeprefix("::ffff:"))
            for process in set(ray_processes()) - others
            for link in connections(process)
            for end in (link.laddr, link.raddr)
            if end
        ]
        assert ends
        assert all(end.is_loopback for end in ends)


def connections(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []


def check_the_command(bundle, folder, address):
    """It goes on from the first chunk, which one process answered."""
    records = [record | {"padding": "x" * 10_000} for record in numbered_records(600)]
    records[7], records[300]["text"] = {"id": 7}, "\ud800 Lisbon 👍🏽"
    source, out, alone = write_jsonl(folder / "in", records), folder / "out", folder / "alone"
    predict(bundle, source, out=alone, threshold=0.3, review=folder / "alone.json")
    with pytest.raises(InputError, match="max-bad-rows"):
        predict(bundle, source, out=out, max_bad_rows=0)
    options = ["--threshold", 0.3, "--review", folder / "out.json", "--ray", address]
    process = start(bundle, source, "--out", out, *options, stdout=-1, stderr=-1, text=True)
    printed, logged = process.communicate()
    assert (process.returncode, printed) == (1, ""), logged
    assert "Resuming after row" in logged
    assert out.read_bytes() == alone.read_bytes()
    assert (folder / "out.json").read_bytes() == (folder / "alone.json").read_bytes()


def check_rounds_and_a_lost_worker(bundle, extractor):
    """The workers cannot see the bundle's folder either, as on another machine."""
    from surespan.bulk.on_ray import RayEngine

    rows = [InputRow("", {}, record["text"], 0) for record in numbered_records(1_300)]
    chunks = [Chunk(rows[first : first + 97], None) for first in range(0, len(rows), 97)]
    engine = RayEngine(locate(bundle), extractor, provider=choose_provider("cpu"), workers=1)
    shutil.rmtree(bundle)
    answered = engine(iter(chunks))
    first = next(answered)
    [worker] = [process for process in ray_processes() if is_worker(process)]
    worker.kill()
    assert [first, *answered] == list(in_process(extractor)(iter(chunks)))


def is_worker(process):
    try:
        return "_Worker" in " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("127.0.0.1:{port}", "cannot reach a Ray cluster"),
        ("127.0.0.1", "needs a host and a port"),
        ("ray://127.0.0.1:{port}", "Ray Client"),
    ],
)
def test_a_bad_address_fails_at_once(cli, bundle, tmp_path, address, message):
    source = write_jsonl(tmp_path / "in", [{"text": "Ann"}])
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = address.format(port=deaf.getsockname()[1])
        result = cli("predict", bundle, source, "--out", tmp_path / "out", "--ray", address)
    assert (result.code, list(tmp_path.iterdir())) == (2, [source])
    assert message in result.err


def test_without_the_clusters_token_all_of_rays_advice_is_given(bundle, tmp_path, monkeypatch):
    """In a process of its own, as Ray keeps the first token that it has read."""
    source = write_jsonl(tmp_path / "in", [{"text": "Ann"}])
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"):
        monkeypatch.delenv(name, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as head:
        options = ["--out", "-", "--ray", f"127.0.0.1:{head.getsockname()[1]}"]
        process = start(bundle, source, *options, stderr=-1, text=True)
        _, logged = process.communicate()
    assert process.returncode == 2
    assert "ray get-auth-token" in logged
    assert "set RAY_AUTH_MODE=disabled here too" in logged


def test_it_needs_a_bundle(cli, run, tmp_path):
    source = write_jsonl(tmp_path / "in", [{"text": "Ann"}])
    assert "not a bundle" in cli("predict", run, source, "--out", "-", "--ray", "local").err
