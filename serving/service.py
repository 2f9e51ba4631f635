"""The BentoML service that `bentofile.yaml` names."""

from typing import Any, cast

import bentoml
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from surespan.serving.engine import Engine
from surespan.serving.guard import RequestGuard
from surespan.serving.refusals import Refusal
from surespan.serving.replies import extract_reply, model_reply
from surespan.serving.schemas import ExtractReply, ExtractRequest
from surespan.serving.settings import Limits, ModelChoice
from surespan.serving.startup import load_in_worker, watch_workers

LIMITS = Limits.from_environment()
CHOICE = ModelChoice.from_environment()
WORKERS = CHOICE.workers()


async def _describe_model(_: Request) -> JSONResponse:
    return JSONResponse(model_reply(bentoml.get_current_service().engine.extractor, LIMITS))


# BentoML's own routes are all POST, so the GET route is a mounted application.
@bentoml.asgi_app(Starlette(routes=[Route("/model", _describe_model)]))
# The guard's deadline comes first, as BentoML's has another error shape.
@bentoml.service(name="surespan", workers=WORKERS, traffic={"timeout": LIMITS.deadline_seconds + 5})
class Surespan:
    """Named entities, each with the probability that it is exactly right."""

    @bentoml.on_deployment  # type: ignore[untyped-decorator]
    @staticmethod
    def watch() -> None:
        watch_workers()

    def __init__(self) -> None:
        index = ((bentoml.server_context.worker_index or 1) - 1) % WORKERS
        extractor = load_in_worker(CHOICE, index=index, workers=WORKERS)
        self.engine = Engine(extractor, deadline_seconds=LIMITS.deadline_seconds)

    @bentoml.on_shutdown  # type: ignore[untyped-decorator]
    def close(self) -> None:
        self.engine.close()

    @bentoml.api(input_spec=ExtractRequest)  # type: ignore[untyped-decorator]
    async def extract(self, **fields: Any) -> ExtractReply:
        """The entities of each text, in the order of the texts."""
        try:
            return await extract_reply(self.engine, ExtractRequest(**fields), LIMITS)
        except Refusal as refusal:
            # BentoML sends a Response as it is; the annotation gives the OpenAPI document.
            return cast(ExtractReply, refusal.response())


Surespan.add_asgi_middleware(RequestGuard, limits=LIMITS)  # type: ignore[attr-defined]
