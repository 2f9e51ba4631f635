"""Starting `bentoml serve` on the installed service."""

import ipaddress
import logging
import os
import runpy
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

from surespan import version
from surespan.artifacts.locate import locate
from surespan.artifacts.manifest import MANIFEST, Manifest
from surespan.backends.base import Device
from surespan.backends.loading import chosen_precisions, manifest_at
from surespan.backends.onnx.choice import check_device
from surespan.confidence.efforts import Effort
from surespan.errors import InputError
from surespan.rules import Rules
from surespan.serving.settings import Access, Limits
from surespan.serving.sources import as_setting, read_sources

logger = logging.getLogger(__name__)


def launch(
    bundles: Sequence[str],
    *,
    host: str,
    port: int,
    precision: str,
    effort: Effort,
    device: Device,
    rules: Path | None = None,
    watch: bool = False,
) -> None:
    """Become the server. The quick checks come first; its worker hashes and loads the files.

    Args:
        bundles: Each is BUNDLE or NAME=BUNDLE. With none, the default model is served.
        host: The name or address to listen on.
        port: The port to listen on.
        precision: Which graph of each bundle to run, or "auto".
        effort: How many of each model's stages may run.
        device: What runs the models.
        rules: A YAML file of patterns and name lists.
        watch: Whether to take up a replaced folder or a moved tag.
    """
    # BentoML reads these as it is imported, which looking up a tag does.
    os.environ["BENTOML_DO_NOT_TRACK"] = "true"
    if home := os.environ.get("BENTOML_HOME"):
        os.environ["BENTOML_HOME"] = str(Path(home).expanduser().absolute())
    Limits.from_environment()
    access = Access.from_environment()
    address = _free_address(host, port)
    sources = read_sources(bundles)
    for source in sources:
        location = locate(source.model)
        manifest = None
        if location.is_artifact:
            manifest = Manifest.read(location.folder / MANIFEST)
            manifest_at(location, manifest, effort)
        chosen_precisions(location, manifest, precision)
    check_device(device)
    if rules:
        Rules.read(rules)
    if not ipaddress.ip_address(address).is_loopback:
        _say_who_is_answered(access, host)
    os.environ.update(
        SURESPAN_MODEL=as_setting(sources),
        SURESPAN_WATCH=str(watch),
        SURESPAN_DEVICE=device,
        SURESPAN_PRECISION=precision,
        SURESPAN_EFFORT=effort,
    )
    if rules:
        os.environ["SURESPAN_RULES"] = str(rules.expanduser().absolute())
    # BentoML imports from its working folder first, where a user's queue.py would break it.
    installed = str(Path(version.__file__).parents[1])
    options = ["--working-dir", installed, "--host", address, "--port", str(port)]
    # In this process, since exec on Windows ends it and leaves the server running unattended.
    sys.argv = ["bentoml", "serve", "surespan.serving.service:Surespan", *options]
    runpy.run_module("bentoml", run_name="__main__")


def _say_who_is_answered(access: Access, host: str) -> None:
    if access.is_closed:
        logger.warning(
            "Only clients on this machine are answered, and those outside a container are not "
            "among them. Set SURESPAN_API_KEY, or SURESPAN_PUBLIC=true, to answer others."
        )
    elif not access.api_key:
        logger.warning(
            "Anyone who can reach %s may use the model. SURESPAN_API_KEY sets a key.", host
        )


def _free_address(host: str, port: int) -> str:
    """Return the host as the numeric address that BentoML requires, if the port is free."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # IPv4 first, which more clients can reach.
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host!r}, port {port} ({error}). Choose another --host or --port."
        ) from None
    return str(address[0])
