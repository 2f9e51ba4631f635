"""The BentoML service that `bentofile.yaml` names."""

import sys
from typing import Any, cast

import bentoml
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import locate
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.serving.guard import RequestGuard
from surespan.serving.refusals import Refusal
from surespan.serving.replies import extract_reply, model_reply
from surespan.serving.schemas import ExtractReply, ExtractRequest
from surespan.serving.settings import Limits, ModelChoice

LIMITS = Limits.from_environment()


async def _describe_model(_: Request) -> JSONResponse:
    return JSONResponse(model_reply(bentoml.get_current_service().extractor, LIMITS))


# BentoML's own routes are all POST, so the GET route is a mounted application.
@bentoml.asgi_app(Starlette(routes=[Route("/model", _describe_model)]))
@bentoml.service(name="surespan", traffic={"timeout": LIMITS.deadline_seconds})
class Surespan:
    """Named entities, each with the probability that it is exactly right."""

    @bentoml.on_deployment
    def check_model() -> None:  # type: ignore[misc]
        """Runs once, before any worker. A worker that fails would be restarted without end."""
        try:
            location = locate(ModelChoice.from_environment().model)
            if location.is_artifact:
                read_manifest(location.folder)
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)

    def __init__(self) -> None:
        choice = ModelChoice.from_environment()
        self.extractor = Extractor.load(
            choice.model, device=choice.device, precision=choice.precision
        )

    @bentoml.api(input_spec=ExtractRequest)  # type: ignore[untyped-decorator]
    def extract(self, **fields: Any) -> ExtractReply:
        """The entities of each text, in the order of the texts."""
        try:
            return extract_reply(self.extractor, ExtractRequest(**fields), LIMITS)
        except Refusal as refusal:
            # BentoML sends a Response as it is; the annotation gives the OpenAPI document.
            return cast(ExtractReply, refusal.response())


Surespan.add_asgi_middleware(RequestGuard, limits=LIMITS)  # type: ignore[attr-defined]
