"""Clients that stall, trickle or send much at once."""

import asyncio
import http.client
import resource
import select
import socket
import sys
from contextlib import ExitStack, closing, suppress

import httpx
import pytest
from starlette.datastructures import Headers
from starlette.responses import Response

from surespan.serving.errors import ApiError
from surespan.serving.http.connections import MOST_WAITING
from surespan.serving.http.shedding import LoadShedder
from surespan.serving.http.uploads import Uploads
from surespan.serving.settings import Access, Limits
from tests.support import ROOT
from tests.support.server import half_sent, serving


async def sent(*chunks, pause=0):
    for chunk in chunks:
        yield chunk
        await asyncio.sleep(pause)


@pytest.fixture(scope="module")
def impatient(bundle):
    settings = {"SURESPAN_READ_TIMEOUT_SECONDS": 1, "SURESPAN_MAX_OPEN_REQUESTS": 20}
    command = [sys.executable, "-m", "bentoml", "serve", "--timeout-keep-alive", 600]
    with serving(command, cwd=ROOT, SURESPAN_MODEL=bundle, **settings) as client:
        yield client


def test_stalled_uploads_get_408_and_make_room(impatient):
    with ExitStack() as stack:
        stalled = [stack.enter_context(half_sent(impatient, {"texts": ["a"]})) for _ in range(20)]
        replies = [own.getresponse() for own in stalled]
        assert {(own.status, own.getheader("connection")) for own in replies} == {(408, "close")}
        assert b"read_timeout" in replies[0].read()
        assert impatient.post("/extract", json={"texts": ["Rio"]}).status_code == 200


def test_connections_that_never_finish_their_headers_are_closed_and_no_others(impatient):
    with ExitStack() as stack:

        def connect(*, after_a_request):
            connection = http.client.HTTPConnection("127.0.0.1", impatient.base_url.port, 30)
            stack.enter_context(closing(connection)).connect()
            if after_a_request:
                connection.request("GET", "/livez")
                connection.getresponse().read()
            return connection.sock

        idle, between = (connect(after_a_request=True) for _ in range(2))
        uploading, silent, stalled, trickling = (connect(after_a_request=False) for _ in range(4))
        padding, turns = b" " * 20_000, 150
        body = b'{"texts": []}'
        head = b"POST /extract HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        uploading.sendall(head % (len(body) + turns * len(padding)))
        for connection in (between, stalled, trickling):
            connection.sendall(b"GET /livez HTTP/1.1\r\nHost: localhost\r\nX-Slow: ")

        left = turns
        with suppress(ConnectionError):
            while left and not select.select([trickling], [], [], 0.1)[0]:
                trickling.sendall(b"a")
                uploading.sendall(padding)
                left -= 1
        assert left, "each byte put off the timeout"
        assert [connection.recv(1) for connection in (silent, stalled, between)] == [b""] * 3
        uploading.sendall(padding * left + body)
        idle.sendall(b"GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert [connection.recv(12) for connection in (uploading, idle)] == [b"HTTP/1.1 200"] * 2


def test_thousands_of_silent_connections_lose_their_oldest_and_shut_nobody_out(client):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * MOST_WAITING), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        address = ("127.0.0.1", client.base_url.port)
        oldest, *_, newest = (
            stack.enter_context(socket.create_connection(address, 30))
            for _ in range(MOST_WAITING + 1)
        )
        newest.sendall(b"GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert newest.recv(12) == b"HTTP/1.1 200"
        oldest.setblocking(False)
        assert oldest.recv(1) == b""


def test_a_trickle_is_a_stall():
    uploads = Uploads(Limits(read_timeout_seconds=0.2))
    with pytest.raises(ApiError, match="stalled"):
        asyncio.run(uploads.read(Headers(), sent(*[b"x"] * 100, pause=0.05)))


def test_large_bodies_share_a_budget_that_small_ones_are_outside():
    uploads = Uploads(Limits(max_upload_bytes=300_000, max_body_bytes=300_000))
    large = bytes(299_999)

    async def beside_a_stalled_one():
        stalled = asyncio.create_task(uploads.read(Headers(), sent(large, pause=60)))
        await asyncio.sleep(0)
        assert await uploads.read(Headers(), sent(b"sm", b"all")) == b"small"
        with pytest.raises(ApiError, match="too many large bodies"):
            await uploads.read(Headers(), sent(large))
        stalled.cancel()
        await asyncio.wait([stalled])
        assert await uploads.read(Headers(), sent(large)) == large

    asyncio.run(beside_a_stalled_one())


@pytest.mark.parametrize(
    ("is_full", "path", "size", "key", "status"),
    [
        (True, "/extract", 50, "key", 429),
        (False, "/extract", 50, "key", 200),
        (True, "/extract", 5000, "key", 200),
        (True, "/extract", 50, "wrong", 200),
        (True, "/other", 50, "key", 200),
    ],
)
def test_only_what_a_full_queue_would_refuse_is_shed(is_full, path, size, key, status):
    settings = {"paths": ["/extract"], "limits": Limits(), "access": Access(api_key="key")}
    app = LoadShedder(Response(), is_full=lambda: is_full, **settings)
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://here")
    sending = client.post(path, content=bytes(size), headers={"authorization": f"Bearer {key}"})
    reply = asyncio.run(sending)
    assert (reply.status_code, "retry-after" in reply.headers) == (status, status == 429)
