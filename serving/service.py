"""The BentoML service. A method's typed arguments are its request's schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bentoml
from starlette.requests import Request
from starlette.responses import Response

from surespan.serving import metrics, startup
from surespan.serving.bento import PackedModel, pinned_image
from surespan.serving.engine import Engine
from surespan.serving.errors import JsonResponse
from surespan.serving.guard import Guard
from surespan.serving.http import replies, schemas
from surespan.serving.http.checked import checked
from surespan.serving.http.connections import guard_connections
from surespan.serving.http.openapi import openapi_document
from surespan.serving.http.pages import pages_app
from surespan.serving.http.routes import Routes
from surespan.serving.settings import Access, Limits, ModelChoice

startup.prepare_process()

LIMITS = Limits.from_environment()
ACCESS = Access.from_environment()
CHOICE = ModelChoice.from_environment()
WORKERS = CHOICE.workers()
PACKED = PackedModel(CHOICE)
# BentoML passes `ctx` with an HTTP request. A caller in the same process has none.
IN_PROCESS: Any = None

# BentoML's API methods are all POST, so the GET routes are a mounted application.
pages = pages_app()


@pages.get("/model", response_model=schemas.ModelReply, summary="The model that runs")
async def model() -> Response:
    engine = bentoml.get_current_service().models.default
    return JsonResponse(replies.model_reply(engine.extractor, LIMITS))


@pages.get("/models", response_model=dict[str, schemas.ModelReply], summary="Each model by name")
async def models() -> Response:
    """The first is the default."""
    described = {}
    for name, engine in bentoml.get_current_service().models.engines.items():
        described[name] = replies.model_reply(engine.extractor, LIMITS)
    return JsonResponse(described)


@pages.get("/docs.json", include_in_schema=False)
async def docs(request: Request) -> Response:
    visible_engines = {}
    if ACCESS.allows(request.headers):
        visible_engines = bentoml.get_current_service().models.engines
    return JsonResponse(openapi_document(ROUTES, LIMITS, ACCESS, visible_engines))


@bentoml.asgi_app(pages)
@bentoml.service(
    name="surespan",
    workers=WORKERS,
    # For a service or a platform in front of this one, which must wait longer than the guard.
    traffic={"timeout": LIMITS.deadline_seconds + 5},
    image=pinned_image(PACKED),
    envs=[{"name": "BENTOML_DO_NOT_TRACK", "value": "true"}],
)
class Surespan:
    """Named entities, each with the probability that it is exactly right."""

    packed = PACKED

    @bentoml.on_deployment  # type: ignore[untyped-decorator]
    @staticmethod
    def supervise() -> None:
        startup.supervise(Surespan, CHOICE)

    def __init__(self) -> None:
        """Load the models. The worker takes no request, `/readyz` included, until this returns."""
        self.models, self._watcher = startup.start_worker(Surespan, CHOICE, LIMITS, workers=WORKERS)

    @bentoml.on_shutdown  # type: ignore[untyped-decorator]
    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self.models.close()

    @checked
    @bentoml.api  # type: ignore[untyped-decorator]
    async def extract(
        self,
        texts: schemas.Strings,
        threshold: schemas.Threshold = None,
        labels: schemas.LabelsToReturn = None,
        offsets: schemas.OffsetUnit = "codepoint",
        near_misses: schemas.NearMisses = False,
        model: schemas.ModelName = None,
        ctx: bentoml.Context = IN_PROCESS,
    ) -> schemas.ExtractReply:
        """Find the entities of each text, with calibrated confidence."""
        with self._engine(model, ctx) as engine:
            found = await engine.extract(
                texts, threshold=threshold, labels=labels, near_misses=near_misses
            )
        return replies.extract_reply(engine.extractor, texts, found, labels=labels, offsets=offsets)

    @checked
    @bentoml.api  # type: ignore[untyped-decorator]
    async def redact(
        self,
        texts: schemas.Strings,
        labels: schemas.LabelsToMask = None,
        keep: schemas.LabelsToKeep = None,
        style: schemas.MaskStyle = "label",
        offsets: schemas.OffsetUnit = "codepoint",
        model: schemas.ModelName = None,
        ctx: bentoml.Context = IN_PROCESS,
    ) -> schemas.RedactReply:
        """Mask names, contact details, addresses, dates, ids and secrets. Some may be missed."""
        with self._engine(model, ctx) as engine:
            masked = await engine.redact(texts, labels=labels, keep=keep, style=style)
        return replies.redact_reply(engine.extractor, texts, masked, offsets=offsets)

    @checked
    @bentoml.api  # type: ignore[untyped-decorator]
    async def hf(
        self,
        inputs: schemas.HfInputs,
        parameters: schemas.HfParameters | None = None,
        options: schemas.HfOptions | None = None,
        ctx: bentoml.Context = IN_PROCESS,
    ) -> list[schemas.HfEntity] | list[list[schemas.HfEntity]]:
        """Find entities in Hugging Face's shape: an array for a text, or one for each of a list."""
        texts = [inputs] if isinstance(inputs, str) else inputs
        LIMITS.check_each_text(texts)
        with self._engine(None, ctx) as engine:
            labels = replies.labels_not_ignored(engine.extractor, parameters)
            results = replies.hf_reply(await engine.extract(texts, labels=labels))
        if isinstance(inputs, str):
            return results[0]
        return results

    @contextmanager
    def _engine(self, name: str | None, ctx: bentoml.Context) -> Iterator[Engine]:
        """Hold the model of that name, and say in a header if it is uncalibrated."""
        with self.models.using(name) as engine:
            yield engine
        if ctx is not IN_PROCESS and not engine.extractor.manifest.is_calibrated:
            ctx.response.headers[schemas.CALIBRATED_HEADER] = "false"

    async def __metrics__(self, exposition: str) -> str:
        """Hide the series that describe the model from a scraper without the key."""
        if ACCESS.allows(Surespan.context.request.headers):  # type: ignore[attr-defined]
            return exposition
        return metrics.without_the_model(exposition)


ROUTES = Routes(Surespan, pages)
Surespan.add_asgi_middleware(Guard, routes=ROUTES, limits=LIMITS, access=ACCESS)  # type: ignore[attr-defined]
guard_connections(routes=ROUTES, limits=LIMITS, access=ACCESS)
