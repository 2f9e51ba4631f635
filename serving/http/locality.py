"""Telling whether a request comes from this machine, for a service that has not been opened.

The client's address is not enough. A web page from anywhere can make a browser on this machine
send a request, and a proxy on this machine sends those of its own clients.
"""

import re
import socket
from functools import lru_cache
from ipaddress import IPv6Address, ip_address

from starlette.types import Scope

from surespan.serving.errors import ApiError

_LOCAL_NAME = re.compile(rf"([\w\-]+\.)*localhost|{re.escape(socket.gethostname().lower())}")
# Each of these headers names hosts, with commas between them.
_NAMING_HEADERS = (
    b"host",
    b"origin",
    b"forwarded",
    b"x-forwarded-for",
    b"x-forwarded-host",
    b"x-real-ip",
)
_IN_FORWARDED = re.compile(r'\b(?:for|host)="?([^";,]*)', re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"(?:https?://)?(?:\[(?P<ipv6>.+)\]|(?P<name>[\w.\-]+))(?::\d+)?")


def check_local(scope: Scope) -> None:
    """Raise ApiError unless the client, and every host that its headers name, is this machine."""
    client, _ = scope.get("client") or ("", 0)
    if not _is_this_machine(client):
        raise _forbidden("this client's address is not a loopback one")
    for name, value in scope["headers"]:
        if name not in _NAMING_HEADERS:
            continue
        for host in _hosts_in(name, value):
            if not _is_this_machine(host):
                raise _forbidden(f"the {name.decode().title()} header names another")


def _hosts_in(name: bytes, value: bytes) -> list[str]:
    text = value.decode("latin-1")
    if name == b"forwarded":
        return _IN_FORWARDED.findall(text)
    return text.split(",")


@lru_cache(maxsize=64)
def _is_this_machine(place: str) -> bool:
    """Judge a host, with any scheme and port. DNS is not asked, since a site can steer it."""
    host = place.strip().lower()
    if parts := _HOST_AND_PORT.fullmatch(host):
        host = parts["ipv6"] or parts["name"].removesuffix(".")
    try:
        address = ip_address(host)
    except ValueError:
        return bool(_LOCAL_NAME.fullmatch(host))
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    # A server that listens on every interface is also called by 0.0.0.0.
    return address.is_loopback or address.is_unspecified


def _forbidden(cause: str) -> ApiError:
    return ApiError(
        "forbidden",
        f"with no API key the service answers only its own machine, and {cause}. Call it there as "
        "localhost, or start it with SURESPAN_API_KEY=KEY, or with SURESPAN_PUBLIC=true to let "
        "anyone in. In a container or behind a proxy it needs one of the two.",
    )
