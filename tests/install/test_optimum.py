"""Runs made here under transformers 5, exported in the environment that holds it at 4.57."""

import json
import subprocess
from collections import Counter

import numpy as np
import onnx
import pytest

from surespan.artifacts.folder import read_manifest
from surespan.pipelines.bench import bench
from surespan.pipelines.calibrate import calibrate
from surespan.pipelines.parity import parity
from tests.support import DEV, ROOT, tiny, vulkan
from tests.support.graphs import assert_cuts_into_stages, assert_lower_precisions_follow

pytestmark = pytest.mark.environments

OPEN_IN_OPTIMUM = """
import json, sys, torch
from optimum.onnxruntime import ORTModelForTokenClassification

model = ORTModelForTokenClassification.from_pretrained(sys.argv[1])
pieces = torch.tensor([json.loads(sys.argv[2])])
print(model(input_ids=pieces, attention_mask=torch.ones_like(pieces)).logits[0].tolist())
"""


def there(program, *arguments):
    command = [ROOT / ".venv-optimum" / "bin" / program, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def export_there(run, out):
    options = ("--exporter", "optimum", "--precision", "fp32")
    return there("surespan", "export", run, "--data", DEV, "--out", out, *options)


def calibrated(folder, architecture, **overrides):
    checkpoint = tiny.save_checkpoint(folder / "checkpoint", architecture, **overrides)
    calibrate(checkpoint, data=DEV, out=folder / "run", method="none")
    return folder / "run"


@pytest.fixture(scope="module")
def optimum_bundle(run, tmp_path_factory):
    out = tmp_path_factory.mktemp("optimum")
    result = export_there(run, out)
    assert result.returncode == 0, result.stderr
    return out


def test_a_trained_run_passes_parity_in_both_environments(run, optimum_bundle):
    assert read_manifest(run).libraries["transformers"].startswith("5.")
    assert read_manifest(optimum_bundle).libraries["transformers"].startswith("4.57.")
    assert there("surespan", "parity", run, optimum_bundle, "--data", DEV).returncode == 0
    assert parity(run, optimum_bundle, data=DEV)["fp32"].passed


def test_its_graph_runs_whole_on_webgpu(optimum_bundle, software_gpu):
    assert vulkan.gap_to_the_cpu(optimum_bundle / "model.onnx", "fp32") < 1e-4


def test_its_graph_is_fused(optimum_bundle):
    operators = Counter(n.op_type for n in onnx.load(optimum_bundle / "model.onnx").graph.node)
    assert (operators["Attention"], operators["Softmax"]) == (2, 0)
    assert_lower_precisions_follow(optimum_bundle)


def test_bench_runs_optimum_in_its_own_environment(run, bundle):
    python = ROOT / ".venv-optimum" / "bin" / "python"
    options = {"sample": 20, "rounds": 1, "http": False, "optimum_python": python}
    found = bench(bundle, data=DEV, run=str(run), **options).contenders
    assert found["optimum, batched"].f1 == found["transformers, batched"].f1 > 0


@pytest.mark.parametrize("architecture", list(tiny.ARCHITECTURES)[1:])
def test_other_architectures(tmp_path, architecture):
    run = calibrated(tmp_path, architecture)
    result = export_there(run, tmp_path / "bundle")
    assert result.returncode == 0, result.stderr
    assert parity(run, tmp_path / "bundle", data=DEV)["fp32"].passed
    assert_lower_precisions_follow(tmp_path / "bundle")
    assert_cuts_into_stages(run, tmp_path / "bundle", embeds_again="deberta" in architecture)


def test_a_run_that_the_older_library_misreads_is_refused(tmp_path):
    # 4.57 does not know this key, and silently takes its own default for the local theta.
    thetas = {"full_attention": 160_000.0, "sliding_attention": 50.0}
    rope = {layer: {"rope_type": "default", "rope_theta": theta} for layer, theta in thetas.items()}
    result = export_there(
        calibrated(tmp_path, "modernbert", rope_parameters=rope), tmp_path / "out"
    )
    assert (result.returncode, "reference logits move" in result.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("which", ["bundle", "optimum_bundle"])
def test_a_bundle_opens_in_optimum(request, which):
    folder = request.getfixturevalue(which)
    reference = read_manifest(folder).references[1]
    result = there("python", "-c", OPEN_IN_OPTIMUM, folder, str(reference.pieces))
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(json.loads(result.stdout), reference.logits, atol=1e-3)
