"""Compare a bundle on WebGPU with fp32 on the CPU, and list the nodes that stay on the CPU.

python benchmarks/webgpu_check.py BUNDLE FILE [TEXTS]
"""

import sys

from surespan import Extractor
from surespan.artifacts.locate import locate
from surespan.backends.onnx import webgpu
from surespan.backends.onnx.choice import check_device, precisions_here
from surespan.corpus import read_corpus
from surespan.eval.agreement import confidence_changes, span_agreement
from surespan.eval.bench.device_report import describe_hardware
from surespan.eval.bench.in_process import even_sample
from surespan.formatting import points


def main(model: str, file: str, count: str = "20") -> None:
    check_device("webgpu")
    print(describe_hardware(["webgpu"]))
    bundle = locate(model)
    texts = even_sample(read_corpus(file), int(count)).texts
    on_cpu = Extractor.load(bundle, "cpu", "fp32")
    expected = on_cpu.extract(texts, threshold=0)
    longest = max(map(len, on_cpu.encode(texts).rows))
    print(f"{len(texts)} texts of up to {longest} pieces, with {sum(map(len, expected))} entities")

    for precision, files in on_cpu.manifest.graphs.items():
        if precision not in precisions_here("webgpu"):
            continue
        found = Extractor.load(bundle, "webgpu", precision).extract(texts, threshold=0)
        agreement = points(span_agreement(expected, found))
        change = max(confidence_changes(expected, found), default=0)
        print(f"{precision}: spans agree {agreement}%, and confidences within {change:.1e}")
        for name in files.values():
            operators = webgpu.operators_on_cpu(webgpu.open_on_gpu(bundle.folder / name, 0))
            listed = ", ".join(
                f"{operator} {nodes}" for operator, nodes in sorted(operators.items())
            )
            print(f"  {name} leaves {operators.total()} nodes on the CPU: {listed}")


if __name__ == "__main__":
    main(*sys.argv[1:])
