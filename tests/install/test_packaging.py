"""What can be said of the wheel, the image and the manifest without running them."""

import re
import tomllib

import pytest
import yaml

from surespan.serving.settings import Limits
from tests.support import ROOT
from tests.support.dockerfile import read_stages


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(ROOT).parts).removeprefix("surespan.")
        for folder in ("surespan", "training", "export", "eval", "serving")
        for path in (ROOT / folder).rglob("*.py")
    }
    assert {name.removeprefix("surespan.") for name in listed} == found


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_each_image_has_a_health_check_and_neither_root_nor_build_steps(target):
    stages, instructions = read_stages(), []
    while target in stages:
        target, of_stage = stages[target]
        instructions = of_stage + instructions
    last = dict(instructions)
    assert int(last["USER"].partition(":")[0]) > 0
    assert "/readyz" in last["HEALTHCHECK"]
    assert "RUN" not in last
    assert not any("SURESPAN_PUBLIC" in text for _, text in instructions)


def test_kubernetes_waits_for_the_requests_that_were_accepted():
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/**/*.md"))
    [manifest] = re.findall(r"```yaml\n(apiVersion.*?)```", manual, re.DOTALL)
    objects = {item["kind"]: item for item in yaml.safe_load_all(manifest)}
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    delay = int(container["lifecycle"]["preStop"]["exec"]["command"][-1])
    assert pod["terminationGracePeriodSeconds"] > Limits().deadline_seconds + delay
    assert ("EXPOSE", str(container["ports"][0]["containerPort"])) in read_stages()["runtime"][1]
