import os
import subprocess
import sys

from tests.support import ROOT, contents


def test_onnx_runtime_keeps_no_telemetry(bundle, tmp_path):
    """With its telemetry on, it stores a device id at home before it sends anything."""
    unset = ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    script = "import sys, surespan; surespan.Extractor.load(sys.argv[1])"
    command = [sys.executable, "-c", script, bundle]
    subprocess.run(command, cwd=ROOT, env=environment | {"HOME": str(tmp_path)}, check=True)
    assert not contents(tmp_path)
