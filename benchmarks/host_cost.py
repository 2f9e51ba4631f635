"""The CPU time that is not the model's, in this checkout and beside another, taking turns.

    python benchmarks/host_cost.py TEXTS.jsonl TINY_BUNDLE CHECKOUT=BUNDLE [CHECKOUT=BUNDLE ...]

`extract` runs each checkout's own BUNDLE with ONNX Runtime's answers replayed. The service runs
TINY_BUNDLE on loopback, and only its worker's time counts. Each figure is the median of the rounds.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import psutil

from surespan.eval.bench.server import Server, local_server
from surespan.formatting import table

ROUNDS = 11
# Texts in a request, requests at a time, and requests in a round.
LOADS = [(256, 2, 12), (1, 32, 1_000), (1, 8, 600), (1, 1, 300)]
# It answers each line on standard input with the CPU time of one call, in any release.
REPLAY = """
import json, sys, time
from surespan import Extractor
texts = [json.loads(line)["text"] for line in open(sys.argv[2])]
real, known = Extractor.load(sys.argv[1], "cpu"), {}
def model_of(extractor):
    return getattr(extractor.backend, "stages", [extractor.backend])[0]
run = model_of(real).forward
def replay(pieces, *rest):
    key = len(pieces), pieces.tobytes()
    if key not in known:
        known[key] = run(pieces, *rest)
    return known[key]
model_of(real).forward = replay
real.extract(texts)
fresh = Extractor.load(sys.argv[1], "cpu")
model_of(fresh).forward = replay
for _ in sys.stdin:
    started = time.process_time()
    fresh.extract(texts)
    print(time.process_time() - started, flush=True)
"""


def environment(checkout: str) -> dict[str, str]:
    return {"PYTHONPATH": str(Path(checkout).resolve()), "SURESPAN_THREADS": "1"}


def extract_seconds(bundles: dict[str, str], data: str) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {checkout: [] for checkout in bundles}
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        processes = {}
        for checkout, bundle in bundles.items():
            command = [sys.executable, "-P", "-c", REPLAY, bundle, data]
            process = subprocess.Popen(command, env=os.environ | environment(checkout), **pipes)
            processes[checkout] = stack.enter_context(process)
        # The first turn waits until every model has run, and the caches are still empty.
        for _ in range(ROUNDS + 1):
            for checkout, process in processes.items():
                print(file=process.stdin, flush=True)
                seconds[checkout].append(float(process.stdout.readline()))
    return seconds


async def send(url: str, requests: list[list[str]], at_a_time: int) -> None:
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        unsent = iter(requests)

        async def until_done() -> None:
            for texts in unsent:
                async with session.post(f"{url}/extract", json={"texts": texts}) as reply:
                    await reply.read()

        await asyncio.gather(*(until_done() for _ in range(at_a_time)))


def texts_per_cpu_second(server: Server, requests: list[list[str]], at_a_time: int) -> float:
    workers = psutil.Process(server.pid).children(recursive=True)
    before = sum(sum(worker.cpu_times()[:2]) for worker in workers)
    asyncio.run(send(server.url, requests, at_a_time))
    return sum(map(len, requests)) / (sum(sum(w.cpu_times()[:2]) for w in workers) - before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("tiny")
    parser.add_argument("checkouts", nargs="+")
    parser.add_argument("--only", choices=["extract", "service"])
    arguments = parser.parse_args()
    bundles = dict(pair.split("=", 1) for pair in arguments.checkouts)
    texts = [json.loads(line)["text"] for line in Path(arguments.data).read_text().splitlines()]
    rows = [["sentences per CPU second", *bundles]]
    if arguments.only != "service":
        timed = extract_seconds(bundles, arguments.data).values()
        rows.append(
            ["extract, first call", *(f"{len(texts) / figures[0]:.0f}" for figures in timed)]
        )
        later = (statistics.median(figures[1:]) for figures in timed)
        rows.append(["extract, later calls", *(f"{len(texts) / figures:.0f}" for figures in later)])
    with ExitStack() as stack:
        command = [sys.executable, "-P", "-m", "surespan", "serve", arguments.tiny]
        names = [] if arguments.only == "extract" else list(bundles)
        servers = [
            stack.enter_context(local_server(command, environment=environment(n))) for n in names
        ]
        for size, at_a_time, count in LOADS if servers else []:
            requests = [texts[n * size % len(texts) :][:size] for n in range(count)]
            rounds = [
                [texts_per_cpu_second(s, requests, at_a_time) for s in servers]
                for _ in range(ROUNDS)
            ]
            medians = (f"{statistics.median(figures):.0f}" for figures in zip(*rounds, strict=True))
            rows.append([f"service, {size} a request, {at_a_time} at a time", *medians])
    print(table(rows))


if __name__ == "__main__":
    main()
