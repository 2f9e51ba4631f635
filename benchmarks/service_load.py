"""The service under too much load, and over many requests. Exit 1 means that a check failed.

    python benchmarks/service_load.py overload default [--times 10] [--seconds 60]
    python benchmarks/service_load.py memory default [--requests 10000]
    python benchmarks/service_load.py stalls default
    python benchmarks/service_load.py watch default --other BUNDLE

Each starts a server of its own on loopback, with any SURESPAN_ settings of the environment, and
stops it. An answer is right if it is what the Extractor of the model that it names gives here.
"""

import argparse
import asyncio
import itertools
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import aiohttp
import psutil
import pytest

from surespan import Extractor
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import locate
from surespan.artifacts.store import add_to_store
from surespan.corpus import read_corpus
from surespan.eval.bench.server import Server, local_server
from surespan.pipelines.retrain import rollback
from surespan.serving.settings import Limits

WATCHED = "ner"
SAMPLES = Path(__file__).parents[1] / "samples" / "dev.jsonl"
# What the checks allow: the slowest /livez, latency afterwards over before, and growth.
LIVEZ_SECONDS, SLOWDOWN, GROWTH_MB = 2, 1.5, 10
P99_SECONDS, POD_MB, GROWTH_IN_A_SWITCH = 10, 4096, 1.1


@dataclass
class Client:
    session: aiohttp.ClientSession
    # By model id and text.
    expected: dict[str, dict[str, list[object]]]
    texts_in_a_request: int
    outcomes: Counter[str] = field(default_factory=Counter)
    accepted: list[float] = field(default_factory=list)
    model: str = ""

    async def send(self, number: int) -> float:
        """The seconds that it took. One number always gives the same texts."""
        known = next(iter(self.expected.values()))
        texts = random.Random(number).choices(list(known), k=self.texts_in_a_request)
        started = time.perf_counter()
        try:
            async with self.session.post("/extract", json={"texts": texts}) as reply:
                outcome = self._judge(texts, reply, await reply.json())
        except (aiohttp.ClientError, TimeoutError) as error:
            outcome = type(error).__name__
        seconds = time.perf_counter() - started
        self.outcomes[outcome] += 1
        if outcome == "right":
            self.accepted.append(seconds)
        return seconds

    async def keep_busy(self, numbers: Iterator[int], concurrency: int = 16) -> None:
        async def one_after_another() -> None:
            for number in numbers:
                await self.send(number)

        await asyncio.gather(*(one_after_another() for _ in range(concurrency)))

    async def idle_latency(self) -> float:
        return statistics.median([await self.send(number) for number in range(30)])

    def _judge(self, texts: list[str], reply: aiohttp.ClientResponse, body: dict) -> str:
        if reply.status == 429 and "Retry-After" in reply.headers:
            return "429"
        if reply.status != 200:
            return f"status {reply.status}"
        found = [result.get("entities") for result in body["results"]]
        self.model = body["model"]
        expected = [self.expected[self.model][text] for text in texts]
        return "right" if found == expected else "wrong"


async def overload(client: Client, server: Server, options: argparse.Namespace) -> dict[str, bool]:
    await client.idle_latency()
    before = await client.idle_latency()
    started, answered = time.perf_counter(), client.outcomes["right"]
    await client.keep_busy(_for_seconds(10))
    capacity = (client.outcomes["right"] - answered) / (time.perf_counter() - started)
    print(f"Capacity: {capacity:.1f} requests/s. Idle latency: {1000 * before:.0f} ms.")

    client.outcomes.clear()
    client.accepted.clear()
    checks: list[float] = []
    watcher = asyncio.create_task(_watch_livez(server, checks))
    rate, started = options.times * capacity, time.perf_counter()
    async with asyncio.TaskGroup() as requests:
        # Sent by the clock, so that a slow server gets no less.
        for number in range(round(rate * options.seconds)):
            await asyncio.sleep(started + number / rate - time.perf_counter())
            requests.create_task(client.send(number))
        sending = time.perf_counter() - started
    draining = time.perf_counter() - started - sending
    watcher.cancel()
    outcomes = dict(client.outcomes)
    p99 = statistics.quantiles(client.accepted, n=100)[-1]
    after = await client.idle_latency()
    print(f"Sent {sum(outcomes.values()) / sending:.1f} requests/s for {sending:.0f} s: {outcomes}")
    print(f"Drained in {draining:.0f} s. The p99 of accepted requests is {p99:.1f} s.")
    print(f"/livez: {len(checks)} checks, the slowest {1000 * max(checks):.0f} ms.")
    print(f"Idle latency afterwards: {1000 * after:.0f} ms. Memory: {_megabytes(server):.0f} MB.")
    return {
        "the load was sent in time": sending < 1.1 * options.seconds,
        "every reply is right or 429": set(client.outcomes) <= {"right", "429"},
        "accepted requests end soon": p99 < P99_SECONDS,
        "/livez kept answering": max(checks) < LIVEZ_SECONDS,
        "latency is back to normal": after < SLOWDOWN * before,
    }


async def memory(client: Client, server: Server, options: argparse.Namespace) -> dict[str, bool]:
    tenth, sizes = options.requests // 10, []
    # The first tenth is extra, and warms the allocators.
    for part in range(11):
        await client.keep_busy(iter(range(part * tenth, (part + 1) * tenth)))
        sizes.append(_megabytes(server))
        print(f"After {part * tenth} requests: {sizes[-1]:.1f} MB", flush=True)
    print(dict(client.outcomes))
    return {
        "every reply is right": set(client.outcomes) == {"right"},
        "memory is flat": max(sizes) - sizes[0] < GROWTH_MB,
    }


async def stalls(client: Client, server: Server, _: argparse.Namespace) -> dict[str, bool]:
    limits, port = Limits(), int(server.url.rpartition(":")[2])
    await client.idle_latency()
    sizes, head = (
        [_megabytes(server)],
        b"POST /extract HTTP/1.1\r\nHost: localhost\r\nContent-Length: ",
    )
    large = b" " * (limits.max_body_bytes - 1)

    async def stall(body: bytes) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"%b%d\r\n\r\n" % (head, len(body) + 1))
        for start in range(0, len(body), 2**16):
            writer.write(body[start : start + 2**16])
            await writer.drain()
        await reader.read()
        writer.close()

    stalled = asyncio.gather(*(stall(b" " if n % 5 else large) for n in range(1000)))
    started, last_refusal = time.perf_counter(), 0.0
    while not stalled.done():
        refusals = client.outcomes["429"]
        await client.send(0)
        if client.outcomes["429"] > refusals:
            last_refusal = time.perf_counter() - started
        sizes.append(_megabytes(server))
        await asyncio.sleep(0.1)
    print(f"The last 429 came after {last_refusal:.1f} s: {dict(client.outcomes)}")
    print(f"Memory: {sizes[0]:.0f} MB before, and at most {max(sizes):.0f} MB.")
    return {
        "every reply is right or 429": set(client.outcomes) <= {"right", "429"},
        "others are served within the read timeout": last_refusal
        <= limits.read_timeout_seconds + 1,
        "memory stays within the pod's": max(sizes) < POD_MB,
    }


async def watch(client: Client, server: Server, options: argparse.Namespace) -> dict[str, bool]:
    """Ten promotions, a rollback and a broken bundle, under steady traffic."""
    is_running = True
    numbers = itertools.takewhile(lambda _: is_running, itertools.count())
    traffic = asyncio.create_task(client.keep_busy(numbers, concurrency=4))
    await asyncio.sleep(5)
    before, waits = _megabytes(server), []

    async def switch(change: Callable[[], object]) -> None:
        old = client.model
        await asyncio.to_thread(change)
        started = time.perf_counter()
        async with asyncio.timeout(120):
            while client.model == old:
                await asyncio.sleep(0.05)
        waits.append(time.perf_counter() - started)

    for bundle in [options.other, options.bundle] * 5:
        await switch(partial(_promote, bundle))
    await switch(partial(rollback, WATCHED))
    served, broken = client.model, await asyncio.to_thread(_promote, options.bundle, is_broken=True)
    await asyncio.sleep(10)
    after, is_running = _megabytes(server), False
    await traffic
    print(f"{dict(client.outcomes)}. The slowest took {max(client.accepted):.2f} s.")
    print(
        f"A switch took at most {max(waits):.1f} s. Memory: {before:.0f} MB, then {after:.0f} MB."
    )
    return {
        "every reply is right": set(client.outcomes) == {"right"},
        f"{broken} is refused": client.model == served and "is refused" in server.log.read_text(),
        "memory is back": after < GROWTH_IN_A_SWITCH * before,
    }


def _promote(bundle: str, *, is_broken: bool = False) -> str:
    folder = locate(bundle).folder
    tag = add_to_store(folder, read_manifest(folder), WATCHED)
    if is_broken:
        (locate(tag).folder / "config.json").write_text("{}")
    return tag


def _for_seconds(seconds: float) -> Iterator[int]:
    end, number = time.perf_counter() + seconds, 0
    while time.perf_counter() < end:
        yield (number := number + 1)


async def _watch_livez(server: Server, seconds: list[float]) -> None:
    while True:
        started = time.perf_counter()
        try:
            # On a new connection each time, as a probe is.
            async with aiohttp.request("GET", f"{server.url}/livez", raise_for_status=True):
                seconds.append(time.perf_counter() - started)
        except (aiohttp.ClientError, TimeoutError):
            seconds.append(float("inf"))
        await asyncio.sleep(0.5)


def _megabytes(server: Server) -> float:
    workers = psutil.Process(server.pid).children(recursive=True)
    # Two sessions map the same weights, which the resident size would count twice.
    return sum(worker.memory_full_info().pss for worker in workers) / 1e6


CHECKS = {check.__name__: check for check in (overload, memory, stalls, watch)}


async def main(options: argparse.Namespace) -> bool:
    texts = read_corpus(options.data).texts
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    settings = [os.environ.get(f"SURESPAN_{name}", "auto") for name in ("DEVICE", "PRECISION")]
    expected, served = {}, [options.bundle]
    for bundle in filter(None, [options.bundle, options.other]):
        extractor = Extractor.load(bundle, *settings)
        expected[extractor.model_id] = {
            text: [pytest.approx(asdict(entity), abs=1e-4) for entity in entities]
            for text, entities in zip(texts, extractor.extract(texts), strict=True)
        }
    del extractor
    if options.check == "watch":
        _promote(options.bundle)
        served = [f"{WATCHED}:latest", "--watch"]
    with local_server([sys.executable, "-P", "-m", "surespan", "serve", *served]) as server:
        # Shorter than the server's keep-alive, so that no request meets a closing connection.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=1)
        timeout = aiohttp.ClientTimeout(total=600)
        async with aiohttp.ClientSession(
            server.url, connector=connector, timeout=timeout
        ) as session:
            client = Client(session, expected, options.texts)
            verdicts = await CHECKS[options.check](client, server, options)
    for claim, holds in verdicts.items():
        print(f"{'ok' if holds else 'FAILED'}: {claim}")
    return all(verdicts.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=list(CHECKS))
    parser.add_argument("bundle")
    parser.add_argument("--data", default=SAMPLES, help="the texts to send")
    parser.add_argument("--texts", type=int, default=1, help="in a request")
    parser.add_argument("--other", help="for watch: a bundle with another model id")
    parser.add_argument("--times", type=float, default=10, help="the load, over the capacity")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--requests", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as home:
        os.environ["BENTOML_HOME"] = home
        sys.exit(not asyncio.run(main(parser.parse_args())))
