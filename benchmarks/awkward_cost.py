"""Time and peak memory of `extract` on one text of N and of 10N characters, for awkward kinds.

    python benchmarks/awkward_cost.py BUNDLE [--characters 200000] [--kinds prose] [--with-model]

--redact times `redact` with pseudonyms instead.

The model's cost is linear in the pieces and would hide the rest, so a lookup table stands in for it
unless --with-model is given. Each figure is from a process of its own, and memory is what the call
adds to the peak. Linear time shows as a ratio near 10.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from surespan import Extractor
from surespan.backends.backend import Backend
from surespan.backends.base import Hidden, Ids, Output, Stage
from surespan.formatting import table

PROSE = "Maria Keller joined Siemens in Munich. Keller will lead the new team from May. "
# Each is an opening, and a unit that is repeated.
KINDS = {
    "prose": ("", PROSE),
    "lower case": ("", PROSE.lower()),
    "capitals": ("", PROSE.upper()),
    "no stop": ("", PROSE.replace(".", "")),
    "short lines": ("", "Helen\n"),
    "table": ("", "Helen Carter\tSiemens    42\n"),
    "one row": ("", "Helen\t"),
    "one word": ("", "xy"),
    "marks": ("a", "\u0301\u0316"),
    "hyphens": ("", "ex-Siemens-and"),
    "broken words": ("", "Switzer- "),
    "stops": ("", "a."),
    "addresses": ("", "a_b+c@"),
    "references": ("", "AT&amp;T&nbsp;"),
    "spaces": ("a", " "),
    "line ends": ("a", "\n"),
    "commas": ("", "A, "),
    "flags": ("", "🇩🇪"),
    "joined emoji": ("", "👩\u200d"),
    "digits": ("Tel: ", "1 "),
    "long number": ("card ", "4"),
    "dates": ("", "1 May and "),
    "cues": ("", "password is user: ssn "),
    "token": ("", "eyJ1"),
    "escapes": ("", '%20\\n\\"&amp;\u200b'),
    "backslashes": ("C:", "\\"),
    "streets": ("", "1 Elm Elm St, "),
    "links": ("", ",www.a.com/"),
    "brackets": ("", '["1",{'),
    "Japanese": ("", "東京都に行く"),
}


class Lookup(Stage):
    """Gives each piece fixed logits, by which about one in five is part of an entity."""

    provider, max_batch_tokens = "lookup", 4_096

    def __init__(self, tags: list[str]) -> None:
        self._table = np.random.default_rng(0).normal(size=(997, len(tags))).astype(np.float32)
        self._table[:, tags.index("O")] += 2.5

    def forward(self, pieces: Ids, _mask: Ids, _hidden: Hidden | None, _single: bool, /) -> Output:
        return Output(self._table[pieces % len(self._table)])


def peak_megabytes() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1000


def measure(options: argparse.Namespace, kind: str, characters: int) -> tuple[float, float]:
    """Return the seconds of CPU, and the megabytes that the peak rose by."""
    loaded = extractor = Extractor.load(options.bundle, "cpu")
    if not options.with_model:
        backend = Backend(Lookup(loaded.manifest.tags))
        extractor = Extractor(loaded.manifest.last_stage_alone(), loaded.encoder.tokenizer, backend)
    call = partial(extractor.redact, style="pseudonym") if options.redact else extractor.extract
    opening, unit = KINDS[kind]
    text = opening + unit * (characters // len(unit))
    call([PROSE])
    # Linux then counts the peak from the present use.
    Path("/proc/self/clear_refs").write_text("5")
    before, started = peak_megabytes(), time.process_time()
    call([text])
    return time.process_time() - started, peak_megabytes() - before


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("--characters", type=int, default=200_000)
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    parser.add_argument("--with-model", action="store_true")
    parser.add_argument("--redact", action="store_true")
    arguments = parser.parse_args()
    rows = [["", "s at N", "s at 10N", "ratio", "MB at N", "MB at 10N"]]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for kind in arguments.kinds:
            (short, small), (long, large) = (
                pool.submit(measure, arguments, kind, size).result()
                for size in (arguments.characters, 10 * arguments.characters)
            )
            figures = f"{short:.2f} {long:.2f} {long / short:.1f} {small:.0f} {large:.0f}"
            rows.append([kind, *figures.split()])
    print(table(rows))
