"""Another BentoML service that calls ours through `bentoml.depends`."""

import os
import subprocess
import sys

from surespan.corpus import read_corpus
from tests.support import DEV
from tests.support.server import serving

BENTOML = [sys.executable, "-m", "bentoml"]
CALLER = """
import os

import bentoml

from surespan.serving.service import Surespan


@bentoml.service(image=Surespan.image)
class Tickets:
    ner = bentoml.depends(Surespan)
    remote = bentoml.depends(url=os.environ["NER_URL"])

    @bentoml.api
    async def names(self, text: str) -> list[str]:
        reply = await self.ner.extract(texts=[text])
        return [entity.text for entity in reply.results[0].entities]

    @bentoml.api
    def remote_names(self, text: str) -> list[str]:
        reply = self.remote.to_sync.extract(texts=[text])
        return [entity["text"] for entity in reply["results"][0]["entities"]]
"""


def test_a_service_calls_ours_in_its_bento_and_at_a_url(bundle, on_onnx, tmp_path):
    text = next(text for text in read_corpus(DEV).texts if on_onnx.extract([text])[0])
    names = [entity.text for entity in on_onnx.extract([text])[0]]
    project = tmp_path / "project"
    project.mkdir()
    (project / "service.py").write_text(CALLER)
    (project / "bentofile.yaml").write_text("service: service:Tickets")
    rules = tmp_path / "rules.yaml"
    rules.write_text("builtin: [EMAIL]")

    with serving([sys.executable, "-m", "surespan", "serve", bundle], cwd=tmp_path) as ours:
        settings = {"BENTOML_HOME": str(tmp_path / "home"), "NER_URL": str(ours.base_url)}
        packed = {"SURESPAN_MODEL": str(bundle), "SURESPAN_RULES": str(rules)}
        environment = os.environ | settings | packed
        subprocess.run([*BENTOML, "build"], cwd=project, env=environment, check=True)
        rules.unlink()

        with serving([*BENTOML, "serve", "tickets:latest"], cwd=tmp_path, **settings) as caller:
            for route in ("/names", "/remote_names"):
                assert caller.post(route, json={"text": text}).json() == names, caller.read_log()
            assert "ann@example.com" in caller.post("/names", json={"text": "ann@example.com"}).text
            too_long = caller.post("/names", json={"text": "Confidential " * 10_000})
            assert too_long.is_error
            assert "Confidential" not in caller.read_log()
