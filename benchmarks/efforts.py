"""Time `default` at each effort beside `bert-base-ner`, and OpenVINO's int8 of that, in one run.

    python benchmarks/efforts.py TUNE_ON CORPUS... [--also BUNDLE] [--sample 600]

The method is that of `surespan bench`. OpenVINO is quantised and tuned on TUNE_ON.
"""

import argparse
import statistics
from contextlib import ExitStack

from surespan.artifacts.builtin import EARLIER_DEFAULT
from surespan.artifacts.locate import locate, weights_of
from surespan.corpus import read_corpus
from surespan.eval.bench import in_process
from surespan.eval.bench.contender import Contender, Setting
from surespan.formatting import markdown_table

PEER = "OpenVINO int8, batched"
ROUNDS = 3


def ours(model: str, effort: str) -> Contender:
    setting = Setting(
        library="surespan", model=model, device="cpu", precision="int8", effort=effort
    )
    return Contender(f"{model}, {effort}", setting)


def ratio(own: in_process.Measurement, other: in_process.Measurement) -> str:
    ratios = own.ratios_to(other)
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def speed_table(results: dict[str, in_process.Measurement]) -> str:
    rows = [
        [
            "",
            "sentences/s",
            f"times {EARLIER_DEFAULT}",
            "times OpenVINO",
            "p50 ms",
            "alone = batched",
        ]
    ]
    for name, found in results.items():
        ratios = [ratio(found, results[other]) for other in (f"{EARLIER_DEFAULT}, best", PEER)]
        is_same = found.same_spans_alone and found.largest_confidence_change == 0
        speed, latency = f"{found.sentences_per_second:.0f}", f"{found.latency.p50_ms:.0f}"
        rows.append([name, speed, *ratios, latency, "yes" if is_same else "no"])
    return markdown_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tune_on")
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--also", action="append", default=[], help="A bundle with int8.")
    parser.add_argument("--sample", type=int, default=600)
    options = parser.parse_args()
    tuning = in_process.even_sample(read_corpus(options.tune_on), in_process.TEXTS_FOR_TUNING).texts
    checkpoint = str(weights_of(locate(EARLIER_DEFAULT)).folder)
    peer = Setting(library="openvino", model=checkpoint, device="cpu", texts=tuning)

    contenders = [ours("default", effort) for effort in ("fast", "balanced", "best")]
    contenders += [ours(bundle, "balanced") for bundle in options.also]
    contenders += [ours(EARLIER_DEFAULT, "best"), Contender(PEER, peer, batch_size=8)]
    with ExitStack() as stack:
        for contender in contenders:
            in_process.start(stack.enter_context(contender), tuning)
        for name in options.corpora:
            corpus = in_process.even_sample(read_corpus(name), options.sample)
            print(f"{name}\n\n{speed_table(in_process.race(contenders, corpus, ROUNDS))}\n")


if __name__ == "__main__":
    main()
