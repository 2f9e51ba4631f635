import tomllib

import yaml

from tests.support import ROOT


def test_the_bento_asks_for_the_base_install():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    on_linux = [
        d.split(";")[0] for d in project["dependencies"] if not d.startswith("onnxruntime>")
    ]
    assert yaml.safe_load((ROOT / "bentofile.yaml").read_text())["python"]["packages"] == on_linux
