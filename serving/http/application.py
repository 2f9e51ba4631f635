"""Fitting our guards and documents into the application that BentoML builds."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import bentoml
from pydantic import BaseModel, create_model
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, Mount, Route, request_response
from starlette.staticfiles import StaticFiles

from surespan.serving.bentoml_compat import TimeoutMiddleware
from surespan.serving.errors import ApiError, JsonResponse, internal_error
from surespan.serving.http.bodies import Posted
from surespan.serving.http.connections import time_out_headers
from surespan.serving.http.guard import RequestGuard
from surespan.serving.http.openapi import openapi_document
from surespan.serving.http.pages import docs_page
from surespan.serving.http.replies import reply_to
from surespan.serving.http.scrubber import RequestScrubber
from surespan.serving.http.shedding import LoadShedder
from surespan.serving.http.tracing import request_id_headers, with_lighter_tracing
from surespan.serving.settings import Access, Limits


def guarded_service(limits: Limits, access: Access) -> "type[bentoml.Service[Any]]":
    """Make the class for `bentoml.service(service_class=...)`, with our guards in its app."""

    async def answer(request: Posted) -> JsonResponse:
        """Answer any error here, since BentoML would log its message."""
        try:
            models = bentoml.get_current_service().models
            reply = await reply_to(request, models, limits)
            response = JsonResponse(reply.content, headers=reply.headers)
        except ApiError as error:
            response = error.response()
        except Exception as error:  # noqa: BLE001 (it is logged, and the client is told)
            response = internal_error(error).response()
        response.raw_headers += request_id_headers()
        return response

    def is_full() -> bool:
        return bool(bentoml.get_current_service().models.are_full())

    class GuardedService(bentoml.Service[Any]):  # type: ignore[misc]
        @property
        def openapi_spec(self) -> Any:
            """What `bentoml build` writes into a bento."""
            return openapi_document(limits, has_key=bool(access.api_key))

        def to_asgi(self, is_main: bool = True) -> Any:
            time_out_headers(limits.read_timeout_seconds)
            if access.is_closed:
                # With it, uvicorn would believe a stranger whose X-Forwarded-For says 127.0.0.1.
                os.environ.pop("FORWARDED_ALLOW_IPS", None)
            app = super().to_asgi(is_main)
            assert isinstance(app, Starlette)
            for route in app.routes:
                if isinstance(route, Route) and route.path == "/":
                    route.app = request_response(lambda _: docs_page())
            routes = dict(_methods_by_path(app.routes))
            timeout: object = TimeoutMiddleware
            layers = with_lighter_tracing(app.user_middleware)
            app.user_middleware = [
                Middleware(LoadShedder, is_full=is_full, limits=limits, access=access),
                Middleware(RequestScrubber, paths=routes),
                # BentoML's timeout keeps a timer and the context of each request until it would
                # have expired, and has another error shape. The guard holds the deadline.
                *(layer for layer in layers if layer.cls is not timeout),
                Middleware(
                    RequestGuard, routes=routes, answer=answer, limits=limits, access=access
                ),
            ]
            return app

    return GuardedService


def input_spec(shape: type[BaseModel]) -> type[bentoml.IODescriptor]:
    """An input for `bentoml.api` that tells BentoML's clients the fields of `shape`.

    They have no types, since those clients would drop or trip on what a type does not list.
    """
    fields: dict[str, Any] = {
        name: (Any, field.default) for name, field in shape.model_fields.items()
    }
    return create_model(shape.__name__, __base__=bentoml.IODescriptor, **fields)


def _methods_by_path(
    routes: list[BaseRoute], prefix: str = ""
) -> Iterator[tuple[str, Collection[str]]]:
    for route in routes:
        if isinstance(route, Route):
            yield prefix + route.path, route.methods or ()
        elif isinstance(route, Mount) and isinstance(route.app, StaticFiles):
            for folder in map(Path, route.app.all_directories):
                for file in filter(Path.is_file, folder.rglob("*")):
                    yield f"{route.path}/{file.relative_to(folder).as_posix()}", ("GET", "HEAD")
        elif isinstance(route, Mount):
            yield from _methods_by_path(route.routes, prefix + route.path)
