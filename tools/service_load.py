"""The service under too much load, and over many requests. Exit 1 means that a check failed.

    python tools/service_load.py overload models/default [--times 10] [--seconds 60]
    python tools/service_load.py memory models/default [--requests 10000]

Each starts a server of its own on loopback, with any SURESPAN_ settings of the environment, and
stops it. An answer is right if it is what the Extractor gives here for the same texts.
"""

import argparse
import asyncio
import os
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import aiohttp
import psutil
import pytest

from surespan import Extractor
from surespan.corpus import read_corpus
from surespan.eval.bench.server import Server, local_server

SAMPLES = Path(__file__).parents[1] / "samples" / "dev.jsonl"
# What the checks allow: the slowest /livez, latency afterwards over before, and growth.
LIVEZ_SECONDS, SLOWDOWN, GROWTH_MB = 2, 1.5, 10


@dataclass
class Client:
    session: aiohttp.ClientSession
    expected: dict[str, list[object]]
    texts_in_a_request: int
    outcomes: Counter[str] = field(default_factory=Counter)
    slowest: float = 0

    async def send(self, number: int) -> float:
        """The seconds that it took. One number always gives the same texts."""
        texts = random.Random(number).choices(list(self.expected), k=self.texts_in_a_request)
        started = time.perf_counter()
        try:
            async with self.session.post("/extract", json={"texts": texts}) as reply:
                outcome = self._judge(texts, reply, await reply.json())
        except (aiohttp.ClientError, TimeoutError) as error:
            outcome = type(error).__name__
        seconds = time.perf_counter() - started
        self.outcomes[outcome] += 1
        self.slowest = max(self.slowest, seconds)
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
        return "right" if found == [self.expected[text] for text in texts] else "wrong"


async def overload(client: Client, server: Server, options: argparse.Namespace) -> dict[str, bool]:
    await client.idle_latency()
    before = await client.idle_latency()
    started, answered = time.perf_counter(), client.outcomes["right"]
    await client.keep_busy(_for_seconds(10))
    capacity = (client.outcomes["right"] - answered) / (time.perf_counter() - started)
    print(f"Capacity: {capacity:.1f} requests/s. Idle latency: {1000 * before:.0f} ms.")

    client.outcomes.clear()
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
    after = await client.idle_latency()
    print(f"Sent {sum(outcomes.values()) / sending:.1f} requests/s for {sending:.0f} s: {outcomes}")
    print(f"Drained in {draining:.0f} s. The slowest reply took {client.slowest:.0f} s.")
    print(f"/livez: {len(checks)} checks, the slowest {1000 * max(checks):.0f} ms.")
    print(f"Idle latency afterwards: {1000 * after:.0f} ms. Memory: {_megabytes(server):.0f} MB.")
    return {
        "the load was sent in time": sending < 1.1 * options.seconds,
        "every reply is right or 429": set(client.outcomes) <= {"right", "429"},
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
    return sum(worker.memory_info().rss for worker in workers) / 1e6


async def main(options: argparse.Namespace) -> bool:
    texts = read_corpus(options.data).texts
    settings = (os.environ.get(f"SURESPAN_{name}", "auto") for name in ("DEVICE", "PRECISION"))
    found = Extractor.load(options.bundle, *settings).extract(texts)
    expected = {
        text: [pytest.approx(asdict(entity), abs=1e-4) for entity in entities]
        for text, entities in zip(texts, found, strict=True)
    }
    check, usual = {"overload": (overload, 8), "memory": (memory, 1)}[options.check]
    with local_server([sys.executable, "-P", "-m", "surespan", "serve", options.bundle]) as server:
        # Shorter than the server's keep-alive, so that no request meets a closing connection.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=1)
        timeout = aiohttp.ClientTimeout(total=600)
        async with aiohttp.ClientSession(
            server.url, connector=connector, timeout=timeout
        ) as session:
            client = Client(session, expected, options.texts or usual)
            verdicts = await check(client, server, options)
    for claim, holds in verdicts.items():
        print(f"{'ok' if holds else 'FAILED'}: {claim}")
    return all(verdicts.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=["overload", "memory"])
    parser.add_argument("bundle")
    parser.add_argument("--data", default=SAMPLES, help="the texts to send")
    parser.add_argument("--texts", type=int, help="in a request: 8 for overload, 1 for memory")
    parser.add_argument("--times", type=float, default=10, help="the load, over the capacity")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--requests", type=int, default=10_000)
    sys.exit(not asyncio.run(main(parser.parse_args())))
