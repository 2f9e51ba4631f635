"""Run as a program on the stand-ins: where CUDA's provider puts the nodes of some graphs."""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime

PROVIDERS = ["CUDAExecutionProvider", "CPUExecutionProvider"]


def placement(graph):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, graph
    session = onnxruntime.InferenceSession(graph, options, providers=PROVIDERS)
    session.run(None, {feed.name: np.ones((2, 16), np.int64) for feed in session.get_inputs()})
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if event["cat"] == "Node"]
    return {p: Counter(n["op_name"] for n in nodes if n["provider"] == p) for p in PROVIDERS}


if __name__ == "__main__":
    print(json.dumps([placement(graph) for graph in sys.argv[1:]]))
