"""Joining a Ray cluster, or starting a private one."""

import logging
import os
import site
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

from surespan.artifacts.folder import read_bundle
from surespan.artifacts.locate import Location
from surespan.backends.base import Device
from surespan.backends.onnx.choice import check_device, choose_provider, count_gpus
from surespan.backends.onnx.cpus import inference_threads
from surespan.bulk.answers import MakeEngine
from surespan.confidence.efforts import Effort
from surespan.errors import InputError, whole_message
from surespan.extractor import Extractor
from surespan.extras import require
from surespan.rules import Rules

_ADDRESSES = "Give the head node's HOST:PORT, auto for a cluster that this machine is in, or local."
_SECONDS_TO_CONNECT = 10


@contextmanager
def on_cluster(
    address: str,
    bundle: Location,
    *,
    device: Device,
    precision: str,
    effort: Effort,
    workers: int | None,
    rules: Rules | None,
) -> Iterator[tuple[Extractor, MakeEngine]]:
    """Connect to Ray for one job.

    Args:
        address: A head node's HOST:PORT, "auto" or "local".
        bundle: The model.
        device, precision: What the workers run on. "auto" goes by what the cluster has.
        effort: As `Extractor.load` takes it.
        workers: How many to run. None is one for each GPU, or else for each core.
        rules: The rules, which the driver applies.

    Yields:
        An extractor on the driver's CPU, for its id, thresholds and rules, and what makes the
        engine that runs on the workers.
    """
    manifest = read_bundle(bundle)
    gpus = None
    if address == "local" and choose_provider(device).is_gpu:
        # Ray counts only some makers' cards, and more of them than WebGPU can use.
        check_device(device)
        gpus = count_gpus(device)
    with connected(address, gpus=gpus):
        # Ray is imported inside functions here: it is an extra, and reads the environment once.
        import ray

        from surespan.bulk.on_ray import RayEngine

        # The cluster's GPUs count, not the driver's.
        has_gpu = bool(ray.cluster_resources().get("GPU"))
        provider = choose_provider(device, precision, has_gpu=has_gpu)
        if provider.is_gpu and precision == "auto":
            precision = provider.runnable(manifest.graphs)[0]
        extractor = Extractor.load(
            bundle, device="cpu", precision=precision, effort=effort, rules=rules
        )
        yield extractor, partial(RayEngine, bundle, extractor, provider=provider, workers=workers)


@contextmanager
def connected(address: str, *, gpus: int | None = None) -> Iterator[None]:
    """Join a cluster or start one. A connection that the program already has is left open.

    Args:
        address: A head node's HOST:PORT, "auto" or "local".
        gpus: How many GPUs a new local cluster has. With None, Ray counts them.
    """
    require("ray", "pyarrow", extra="ray", purpose="--ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Its core prints warnings about Ray Data's internals that no user can act on.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    with ExitStack() as stack:
        if address == "local":
            stack.enter_context(_private())
        import ray

        if not ray.is_initialized():
            _connect(address, gpus)
            stack.callback(ray.shutdown)
        yield


def _connect(address: str, gpus: int | None) -> None:
    import ray
    from ray.exceptions import AuthenticationError

    options: dict[str, object] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address == "local":
        from ray._private import ray_constants

        # A private name, for a program that imported Ray before `_private` set the variable that
        # this is read from. No argument of `ray.init` keeps a cluster on loopback.
        ray_constants.ENABLE_RAY_CLUSTER = False
        options |= {"include_dashboard": False, "num_cpus": inference_threads(), "num_gpus": gpus}
    elif address != "auto":
        _check_listening(address)
    try:
        ray.init(address, **options)  # type: ignore[arg-type]
    except AuthenticationError as error:
        raise InputError(
            f"cannot join the Ray cluster {address!r}. {whole_message(error)}"
        ) from None
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(
            f"cannot join the Ray cluster {address!r} ({whole_message(error)}). {_ADDRESSES}"
        ) from None


def _check_listening(address: str) -> None:
    """Fail at once if nothing listens at the address. Ray would go on trying for minutes."""
    if "://" in address:
        raise InputError(
            f"--ray is {address!r}, and Ray Data does not work through Ray Client. Run the command "
            "on one of the cluster's nodes, or by `ray job submit`, with --ray auto."
        )
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError("it needs a host and a port")
        socket.create_connection((parts.hostname, parts.port), _SECONDS_TO_CONNECT).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach a Ray cluster at {address!r} ({whole_message(error)}). {_ADDRESSES}"
        ) from None


@contextmanager
def _private() -> Iterator[None]:
    """Set an environment in which a new cluster listens on loopback alone and contacts no host."""
    with tempfile.TemporaryDirectory() as home:
        # Unless it finds this file at home, the head asks three clouds' metadata services which
        # one it is in, even with usage reporting and the dashboard off.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": home,
            "USERPROFILE": home,  # Windows ignores HOME.
            "PYTHONUSERBASE": site.getuserbase(),
            # Despite its name, this is the switch for loopback on every system.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        with patch.dict(os.environ, settings):
            yield
