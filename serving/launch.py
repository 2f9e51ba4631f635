"""Starting `bentoml serve` on the installed service."""

import os
import socket
import sys
from typing import NoReturn

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import locate
from surespan.backends.base import Device
from surespan.backends.loading import chosen_precisions
from surespan.backends.onnx.choice import check_device
from surespan.errors import InputError
from surespan.serving.settings import Limits


def launch(bundle: str, *, host: str, port: int, precision: str, device: Device) -> NoReturn:
    """Become the server. The quick checks come first; its worker does the others."""
    Limits.from_environment()
    address = _free_address(host, port)
    location = locate(bundle)
    manifest = read_manifest(location.folder) if location.is_artifact else None
    chosen_precisions(location, manifest, precision)
    check_device(device)
    environment = {
        **os.environ,
        "BENTOML_DO_NOT_TRACK": "true",
        "SURESPAN_MODEL": str(location.folder.resolve()),
        "SURESPAN_DEVICE": device,
        "SURESPAN_PRECISION": precision,
    }
    command = [sys.executable, "-m", "bentoml", "serve", "surespan.serving.service:Surespan"]
    os.execve(sys.executable, [*command, "--host", address, "--port", str(port)], environment)


def _free_address(host: str, port: int) -> str:
    """The host as the numeric address that BentoML requires."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host!r}, port {port} ({error}). Choose another --host or --port."
        ) from None
    return str(address[0])
