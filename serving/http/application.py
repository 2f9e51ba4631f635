"""Fitting our guards and documents into the application that BentoML builds."""

import inspect
from collections.abc import Awaitable, Collection, Iterator
from pathlib import Path
from typing import Any

import bentoml
from pydantic import BaseModel, create_model
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.routing import BaseRoute, Mount, Route, request_response
from starlette.staticfiles import StaticFiles

from surespan.serving.bentoml_compat import TimeoutMiddleware
from surespan.serving.errors import ApiError, JsonResponse, internal_error
from surespan.serving.http.guard import CHECKED, RequestGuard
from surespan.serving.http.openapi import openapi_document
from surespan.serving.http.pages import docs_page
from surespan.serving.http.scrubber import RequestScrubber
from surespan.serving.settings import Access, Limits


def guarded_service(limits: Limits, access: Access) -> "type[bentoml.Service[Any]]":
    """Make the class for `bentoml.service(service_class=...)`, with our guards in its app."""

    class GuardedService(bentoml.Service[Any]):  # type: ignore[misc]
        @property
        def openapi_spec(self) -> Any:
            """What `bentoml build` writes into a bento."""
            return openapi_document(limits, has_key=bool(access.api_key))

        def to_asgi(self, is_main: bool = True) -> Any:
            app = super().to_asgi(is_main)
            assert isinstance(app, Starlette)
            for route in app.routes:
                if isinstance(route, Route) and route.path == "/":
                    route.app = request_response(lambda _: docs_page())
            routes = dict(_methods_by_path(app.routes))
            for layer in app.user_middleware:
                # Of the four spans of a request, three are for single messages to and from uvicorn.
                if "exclude_spans" in inspect.signature(layer.cls).parameters:
                    layer.kwargs["exclude_spans"] = ["receive", "send"]
            timeout: object = TimeoutMiddleware
            app.user_middleware = [
                Middleware(RequestScrubber, paths=routes),
                # BentoML's timeout keeps a timer and the context of each request until it would
                # have expired, and has another error shape. The guard holds the deadline.
                *(layer for layer in app.user_middleware if layer.cls is not timeout),
                Middleware(RequestGuard, routes=routes, limits=limits, access=access),
            ]
            return app

    return GuardedService


class _Checked(bentoml.IODescriptor):  # type: ignore[misc]
    @classmethod
    async def from_http_request(cls, request: Request, serde: object) -> Any:
        return cls.model_construct(**dict(request.scope[CHECKED]))


def checked_by_guard(shape: type[BaseModel]) -> type[bentoml.IODescriptor]:
    """An input for `bentoml.api` that has the fields of `shape`, and the guard's values.

    They have no types, since BentoML's clients would drop or trip on what a type does not list.
    """
    fields: dict[str, Any] = {
        name: (Any, field.default) for name, field in shape.model_fields.items()
    }
    return create_model(shape.__name__, __base__=_Checked, **fields)


async def respond(reply: Awaitable[object]) -> JsonResponse:
    """Await a reply, and answer any error here, since BentoML would log its message."""
    try:
        return JsonResponse(await reply)
    except ApiError as error:
        return error.response()
    except Exception as error:  # noqa: BLE001 (it is logged, and the client is told)
        return internal_error(error).response()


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
