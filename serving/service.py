"""The BentoML service that `bentofile.yaml` names."""

from typing import Any

import bentoml
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from surespan.serving import metrics
from surespan.serving.bento import PackedModel, pinned_image, pinned_model
from surespan.serving.errors import JsonResponse
from surespan.serving.http.application import guarded_service, input_spec
from surespan.serving.http.openapi import openapi_document
from surespan.serving.http.pages import demo_page
from surespan.serving.http.replies import model_reply, reply_to
from surespan.serving.http.schemas import ExtractRequest, HfRequest, RedactRequest
from surespan.serving.models import ServedModels
from surespan.serving.settings import Access, Limits, ModelChoice
from surespan.serving.sources import Source, read_sources
from surespan.serving.startup import prepare_bentoml, start_worker, supervise

prepare_bentoml()

LIMITS = Limits.from_environment()
ACCESS = Access.from_environment()
CHOICE = ModelChoice.from_environment()
WORKERS = CHOICE.workers()
PACKED = PackedModel(CHOICE)


def _served() -> ServedModels:
    models: ServedModels = bentoml.get_current_service().models
    return models


async def _model(_: Request) -> Response:
    return JsonResponse(model_reply(_served().default.extractor, LIMITS))


async def _models(_: Request) -> Response:
    engines = _served().engines.items()
    return JsonResponse({name: model_reply(own.extractor, LIMITS) for name, own in engines})


async def _docs(request: Request) -> Response:
    visible_engines = _served().engines if ACCESS.allows(request.headers) else {}
    labels: set[str] = set()
    masked_labels: set[str] = set()
    for engine in visible_engines.values():
        labels.update(engine.extractor.all_labels)
        masked_labels.update(engine.extractor.masked_labels)
    document = openapi_document(
        LIMITS,
        has_key=bool(ACCESS.api_key),
        labels=frozenset(labels),
        masked_labels=frozenset(masked_labels),
        names=tuple(visible_engines),
    )
    return JsonResponse(document)


async def _ui(_: Request) -> Response:
    return demo_page()


async def _to_ui(_: Request) -> Response:
    # Relative, so that a proxy's path prefix is kept.
    return RedirectResponse("../ui")


def _sources() -> list[Source]:
    pinned = pinned_model(Surespan)
    return read_sources([pinned]) if pinned else CHOICE.sources()


# BentoML's own routes are all POST, so the GET routes are a mounted application.
_PAGES = {"/model": _model, "/models": _models, "/docs.json": _docs, "/ui": _ui, "/ui/": _to_ui}


@bentoml.asgi_app(Starlette(routes=[Route(path, page) for path, page in _PAGES.items()]))
@bentoml.service(
    name="surespan",
    workers=WORKERS,
    # For a platform in front of a bento, which must wait longer than the guard does.
    traffic={"timeout": LIMITS.deadline_seconds + 5},
    image=pinned_image(PACKED),
    service_class=guarded_service(LIMITS, ACCESS),
)
class Surespan:
    """Named entities, each with the probability that it is exactly right."""

    packed = PACKED

    @bentoml.on_deployment  # type: ignore[untyped-decorator]
    @staticmethod
    def watch() -> None:
        supervise(_sources)

    def __init__(self) -> None:
        """Load the models. The worker takes no request, `/readyz` included, until this returns."""
        index = ((bentoml.server_context.worker_index or 1) - 1) % WORKERS
        self.models, self._watcher = start_worker(
            _sources, CHOICE, LIMITS, index=index, workers=WORKERS
        )

    @bentoml.on_shutdown  # type: ignore[untyped-decorator]
    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self.models.close()

    # These declare the routes, and serve a caller in this process. The guard answers HTTP itself.
    @bentoml.api(input_spec=input_spec(ExtractRequest))  # type: ignore[untyped-decorator]
    async def extract(self, **fields: Any) -> Any:
        """The entities of each text, in the order of the texts."""
        return (await reply_to(ExtractRequest(**fields), self.models, LIMITS)).content

    @bentoml.api(input_spec=input_spec(RedactRequest))  # type: ignore[untyped-decorator]
    async def redact(self, **fields: Any) -> Any:
        """Each text with its names masked, in the order of the texts."""
        return (await reply_to(RedactRequest(**fields), self.models, LIMITS)).content

    @bentoml.api(input_spec=input_spec(HfRequest))  # type: ignore[untyped-decorator]
    async def hf(self, **fields: Any) -> Any:
        """The entities in the shape of Hugging Face's token classification."""
        return (await reply_to(HfRequest(**fields), self.models, LIMITS)).content

    async def __metrics__(self, exposition: str) -> str:
        allowed = ACCESS.allows(bentoml.get_current_service().bento_service.context.request.headers)
        return exposition if allowed else metrics.without_the_model(exposition)
