"""Checking each graph of a bundle against the run that it was made from."""

from surespan.artifacts.folder import read_bundle
from surespan.artifacts.history import Parity
from surespan.artifacts.locate import ModelName, locate
from surespan.backends.base import Device
from surespan.corpus import read_corpus
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.extras import require
from surespan.io.files import PathName


def parity(
    run: ModelName,
    bundle: ModelName,
    *,
    data: PathName,
    device: Device = "auto",
    progress: bool = False,
) -> dict[str, Parity]:
    """Compare each of a bundle's graphs with PyTorch, and return the results by precision.

    Args:
        run, bundle: The model, and the bundle that was exported from it.
        data: The corpus to compare on.
        device: Where the graphs run. PyTorch uses the CPU.
        progress: Whether to show bars on a terminal.
    """
    require("torch", "transformers", extra="train", purpose="parity")
    # The first is slow to import, and the second needs the extra.
    from surespan.backends.onnx.choice import check_device
    from surespan.export.parity import ParityGate

    check_device(device)
    corpus = read_corpus(data)
    corpus.require_gold()
    exported = locate(bundle)
    source = locate(run)
    order = "Give the run first and its bundle second."
    manifest = read_bundle(exported, remedy=order)
    original = Extractor.load(source, device="cpu")
    if original.manifest.kind == "bundle":
        raise InputError(f"{source.name} is a bundle, not a run. {order}")
    corpus.require_labels_within(original.labels)
    gate = ParityGate(original, corpus, progress=progress)
    return {name: gate.check(exported, name, device=device) for name in manifest.graphs}
