"""Load on a server of our own, from this machine. It ends when the sample does."""

import asyncio
import logging
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp
import psutil

from surespan.eval.bench.contender import Contender
from surespan.eval.bench.in_process import Latency, long_text
from surespan.eval.bench.machine import peak_bytes
from surespan.eval.bench.server import local_server

logger = logging.getLogger(__name__)

CONCURRENCIES = (1, 8, 32)
_LONG_CHARACTERS = 100_000


@dataclass(frozen=True)
class Load:
    """The service's speed at one concurrency, with one text in each request."""

    requests_per_second: float
    # For each second of the server's own CPU time. The client, on the same cores, is left out.
    requests_per_cpu_second: float
    latency: Latency
    errors: int


@dataclass(frozen=True)
class Service:
    precision: str
    ready_seconds: float
    worker_peak_mb: float
    by_concurrency: dict[int, Load]
    # The same graph in process, measured again right beside the loads.
    in_process_per_second: float
    in_process_per_cpu_second: float
    in_process_latency: Latency
    # Short requests, one after another, for as long as one of 100,000 characters takes.
    slowest_beside_long_ms: float
    errors_beside_long: int


def measure_service(ours: Contender, texts: Sequence[str], singles: Sequence[str]) -> Service:
    """Serve a contender's model on loopback, and time it beside the same model in process.

    Args:
        ours: A running contender of surespan's.
        texts: The sample, which is sent twice over at each concurrency above 1.
        singles: The texts that are sent one at a time.
    """
    setting = ours.setting
    command = [sys.executable, "-P", "-m", "surespan", "serve", setting.model]
    options = ["--precision", setting.precision, "--device", setting.device]
    with local_server(command + options) as server:
        url = f"{server.url}/extract"
        alone = ours.time([[text] for text in singles]).seconds
        loads = {}
        workers = psutil.Process(server.pid).children(recursive=True)
        for concurrency in CONCURRENCIES:
            logger.info("HTTP at concurrency %d.", concurrency)
            # Twice over, so that the start and the end of a load count for little.
            sent = singles if concurrency == 1 else 2 * list(texts)
            loads[concurrency] = asyncio.run(_load(url, sent, concurrency, workers))
        together = ours.time([texts])
        logger.info("HTTP beside a long request.")
        slowest, errors = asyncio.run(_beside_long(url, texts))
        return Service(
            precision=setting.precision,
            ready_seconds=server.ready_seconds,
            worker_peak_mb=max(peak_bytes(worker.pid) for worker in workers) / 1e6,
            by_concurrency=loads,
            in_process_per_second=len(texts) / sum(together.seconds),
            in_process_per_cpu_second=len(texts) / together.cpu_seconds,
            in_process_latency=Latency.of(alone),
            slowest_beside_long_ms=1000 * slowest,
            errors_beside_long=errors,
        )


class _Client:
    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self._session = session
        self._url = url
        self.errors = 0

    async def send(self, text: str) -> float:
        """Send a text, and return the seconds until the whole reply has come."""
        started = time.perf_counter()
        try:
            async with self._session.post(self._url, json={"texts": [text]}) as reply:
                body = await reply.json()
                self.errors += reply.status != 200 or "entities" not in body["results"][0]
        except (aiohttp.ClientError, TimeoutError):
            self.errors += 1
        return time.perf_counter() - started


def _cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    times = [process.cpu_times() for process in processes]
    return float(sum(each.user + each.system for each in times))


async def _load(
    url: str, texts: Sequence[str], concurrency: int, workers: Sequence[psutil.Process]
) -> Load:
    async with aiohttp.ClientSession() as session:
        client = _Client(session, url)
        unsent = iter(texts)
        seconds = []

        async def send_until_done() -> None:
            for text in unsent:
                seconds.append(await client.send(text))

        cpu_started = _cpu_seconds(workers)
        started = time.perf_counter()
        async with asyncio.TaskGroup() as senders:
            for _ in range(concurrency):
                senders.create_task(send_until_done())
        rate = len(texts) / (time.perf_counter() - started)
        # The system counts it in hundredths of a second.
        cpu_seconds = max(_cpu_seconds(workers) - cpu_started, 0.01)
        return Load(rate, len(texts) / cpu_seconds, Latency.of(seconds), client.errors)


async def _beside_long(url: str, texts: Sequence[str]) -> tuple[float, int]:
    async with aiohttp.ClientSession() as session:
        client = _Client(session, url)
        seconds: list[float] = []
        long = asyncio.create_task(client.send(long_text(texts, _LONG_CHARACTERS)))
        while not long.done():
            seconds.append(await client.send(texts[len(seconds) % len(texts)]))
            await asyncio.sleep(0.1)
        return max(seconds), client.errors
