import shutil

import numpy as np
import onnx
import pytest

from surespan.artifacts.folder import read_manifest, write_manifest


@pytest.fixture(scope="session")
def zeros(built_once, full_bundle):
    """A bundle whose logits are all 0, as the stand-ins' are, so that it passes its references."""

    def write(out):
        shutil.copytree(full_bundle, out)
        manifest = read_manifest(out)
        for path in out.glob("*.onnx"):
            model = onnx.load(path)
            for weight in model.graph.initializer:
                if len(manifest.tags) in weight.dims:
                    zero = np.zeros_like(onnx.numpy_helper.to_array(weight))
                    weight.CopyFrom(onnx.numpy_helper.from_array(zero, weight.name))
            onnx.save(model, path)
        references = [
            {"pieces": r.pieces, "logits": np.zeros_like(r.logits).tolist()}
            for r in manifest.references
        ]
        write_manifest(out, manifest.changed(references=references))

    return built_once("zeros", write)
