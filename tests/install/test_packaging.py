"""What can be said of the wheel, the bento, the image and the manifest without running them."""

import re
import tomllib

import pytest
import yaml
from bentoml.exceptions import BentoMLException
from packaging.requirements import Requirement

from surespan.serving.bento import requirements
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


def test_a_bento_asks_for_the_tested_versions_and_no_torch():
    needs = requirements(ROOT, ["gpu", "ja"])
    pins = (ROOT / "constraints.txt").read_text().split()
    named = {re.match(r"[\w-]+", need)[0]: need for need in needs}
    assert {named["numpy"], named["bentoml"], named["fugashi"]} <= set(pins)
    assert named["onnxruntime-gpu"].partition(";")[0].replace("[cuda,cudnn]", "") in pins
    assert "sys_platform" in named["onnxruntime"]
    assert not {"torch", "transformers"} & set(named)
    with pytest.raises(BentoMLException, match="SURESPAN_EXTRAS has 'train'"):
        requirements(ROOT, ["train"])


def test_a_gpu_bento_has_the_images_nvidia_pins_where_cuda_runs():
    constraints = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [line for line in constraints if line.startswith("nvidia-")]

    def nvidia(extras, **machine):
        needs = map(Requirement, requirements(ROOT, extras))
        own = [n for n in needs if n.name.startswith("nvidia-") and n.marker.evaluate(machine)]
        return [f"{need.name}{need.specifier}" for need in own]

    assert nvidia(["gpu"], sys_platform="linux", platform_machine="x86_64") == pins != []
    assert nvidia(["gpu"], sys_platform="linux", platform_machine="aarch64") == []
    assert nvidia([], sys_platform="linux", platform_machine="x86_64") == []


@pytest.mark.parametrize(
    ("segmenter", "added"),
    [
        ("mecab-unidic-lite/1", ["fugashi", "unidic-lite"]),
        ("mecab-ipadic/1", ["fugashi", "unidic-lite", "ipadic"]),
    ],
)
@pytest.mark.parametrize("extras", [[], ["ja"]], ids=str)
def test_a_bento_asks_once_for_the_mecab_of_its_model(segmenter, added, extras):
    base = requirements(ROOT, [])
    needs = [need for need in requirements(ROOT, extras, segmenter) if need not in base]
    assert [need.partition("==")[0] for need in needs] == added


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_each_image_has_a_health_check_and_neither_root_nor_build_steps(target):
    stages, instructions = read_stages(), []
    while target in stages:
        target, own = stages[target]
        instructions = own + instructions
    last = dict(instructions)
    assert int(last["USER"].partition(":")[0]) > 0
    assert "/readyz" in last["HEALTHCHECK"]
    assert "RUN" not in last
    assert not any("SURESPAN_PUBLIC" in text for _, text in instructions)


def test_kubernetes_waits_for_the_requests_that_were_accepted():
    manual = (ROOT / "docs" / "deployment.md").read_text()
    [manifest] = re.findall(r"```yaml\n(apiVersion.*?)```", manual, re.DOTALL)
    objects = {item["kind"]: item for item in yaml.safe_load_all(manifest)}
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    delay = int(container["lifecycle"]["preStop"]["exec"]["command"][-1])
    assert pod["terminationGracePeriodSeconds"] > Limits().deadline_seconds + delay
    assert ("EXPOSE", str(container["ports"][0]["containerPort"])) in read_stages()["runtime"][1]
