"""The OpenAPI document. BentoML's has neither our errors, our limits nor the key.

FastAPI writes it, from an application that mirrors the service's routes and is never served.
"""

import copy
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, get_type_hints

from fastapi import Body, FastAPI, Security
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer

from surespan.rules.rule_set import DETECTORS
from surespan.serving.engine import Engine
from surespan.serving.errors import STATUS
from surespan.serving.http import schemas
from surespan.serving.http.routes import ABOUT_THE_MODEL, Routes
from surespan.serving.settings import Access, Limits
from surespan.version import __version__

_Responses = dict[int | str, dict[str, Any]]

_TEXT = "Maria Keller joined Siemens in Munich."
_EXAMPLES: dict[str, dict[str, Any]] = {
    "extract": {
        "one text": {"texts": [_TEXT]},
        "sure entities only": {"texts": [_TEXT, "Nothing to see."], "threshold": 0.9},
        "offsets for JavaScript": {"texts": [f"👋 {_TEXT}"], "offsets": "utf16"},
    },
    "redact": {
        "every label": {"texts": [f"{_TEXT} Ring +44 20 7946 0958."]},
        "all but links": {"texts": [f"{_TEXT} See https://example.com."], "keep": ["URL"]},
        "pseudonyms": {"texts": [_TEXT], "style": "pseudonym"},
    },
    "hf": {
        "one text": {"inputs": _TEXT, "parameters": {"aggregation_strategy": "simple"}},
        "several texts": {"inputs": [_TEXT, "Nothing to see."]},
    },
}
_UNCALIBRATED = {
    "description": "Sent only for an uncalibrated model, whose confidence is a raw score.",
    "schema": {"type": "string", "enum": ["false"]},
}
_RETRY_AFTER = {"description": "In seconds.", "required": True, "schema": {"type": "integer"}}


def openapi_document(
    routes: Routes, limits: Limits, access: Access, engines: Mapping[str, Engine]
) -> Any:
    """Describe the service.

    Args:
        routes: Its API methods and pages.
        limits: The limits to state.
        access: Whether the document asks for a key.
        engines: The models whose names and labels the document may list, by name.
    """
    document = _without_models(routes, limits, has_key=access.api_key is not None)
    if engines:
        document = copy.deepcopy(document)
        _list_the_choices(document, engines)
    return document


@cache
def _without_models(routes: Routes, limits: Limits, *, has_key: bool) -> Any:
    app = FastAPI(
        title="surespan",
        version=__version__,
        description="Named entities, each with the probability that it is exactly right. "
        "[Try it on a text](ui).",
        # Relative to the document, so that requests keep a proxy's path prefix.
        servers=[{"url": "."}],
        generate_unique_id_function=lambda route: route.name,
    )
    if has_key:
        denied = _errors(unauthorized="The API key is missing or wrong.")
        key = [Security(HTTPBearer(scheme_name="key"))]
    else:
        denied = _errors(forbidden="The request is from elsewhere, and SURESPAN_PUBLIC is not set.")
        key = []

    for api in routes.apis.values():
        _add_method(app, api, responses=denied | _method_errors(limits), dependencies=key)
    for page in routes.pages:
        if not page.include_in_schema:
            continue
        is_locked = page.path in ABOUT_THE_MODEL
        app.get(
            page.path,
            summary=page.summary,
            response_model=page.response_model,
            response_class=page.response_class,  # type: ignore[arg-type]
            responses=denied if is_locked else None,
            dependencies=key if is_locked else None,
        )(page.endpoint)
    _add_bentoml_route(app, "metrics", "Metrics for Prometheus", denied)
    _add_bentoml_route(app, "readyz", "Answers once the model is warm", {})
    _add_bentoml_route(app, "livez", "Answers while the server runs", {})

    document = app.openapi()
    shapes = document["components"]["schemas"]
    # FastAPI adds a 422, which we never send.
    del shapes["HTTPValidationError"], shapes["ValidationError"]
    for path, api in routes.apis.items():
        responses = document["paths"][path]["post"]["responses"]
        del responses["422"]
        responses["200"]["headers"] = {schemas.CALIBRATED_HEADER: _UNCALIBRATED}
        texts_field = next(iter(api.input_spec.model_fields))
        _of_type(document, api.input_spec.__name__, texts_field)["maxItems"] = limits.max_texts
    return document


def _add_method(app: FastAPI, api: Any, *, responses: _Responses, dependencies: list[Any]) -> None:
    examples: Any = {name: {"value": body} for name, body in _EXAMPLES[api.name].items()}

    def endpoint(_: Annotated[api.input_spec, Body(openapi_examples=examples)]) -> None:
        pass

    app.post(
        api.route,
        name=api.name,
        summary=api.doc,
        response_model=get_type_hints(api.func)["return"],
        responses=responses,
        dependencies=dependencies,
    )(endpoint)


def _add_bentoml_route(app: FastAPI, name: str, summary: str, responses: _Responses) -> None:
    app.get(
        f"/{name}",
        name=name,
        summary=summary,
        response_class=PlainTextResponse,
        responses=responses,
    )(lambda: None)


def _method_errors(limits: Limits) -> _Responses:
    errors = _errors(
        invalid_request="Bad JSON, an unknown field or label, or a value that is not allowed.",
        read_timeout="The body stalled.",
        too_large=f"Over {limits.max_body_bytes} bytes, {limits.max_texts} texts or "
        f"{limits.max_request_characters} characters. One text of over "
        f"{limits.max_text_characters} gets this as its entry, or fails a request to /hf.",
        overloaded="The queue is full.",
        inference_failed="The model could not run on these texts.",
        deadline=f"There was no answer within {limits.deadline_seconds} s.",
    )
    errors[STATUS["overloaded"]]["headers"] = {"Retry-After": _RETRY_AFTER}
    return errors


def _errors(**causes: str) -> _Responses:
    responses: _Responses = {}
    for code, cause in causes.items():
        responses[STATUS[code]] = {"model": schemas.Failure, "description": cause}
    return responses


def _list_the_choices(document: Any, engines: Mapping[str, Engine]) -> None:
    """Add the names and labels, which are known only once the models are loaded."""
    labels: set[str] = set()
    masked_labels: set[str] = set()
    for engine in engines.values():
        labels.update(engine.extractor.all_labels)
        masked_labels.update(engine.extractor.masked_labels)
    _of_type(document, "ExtractRequest", "labels")["items"]["enum"] = sorted(
        labels.union(DETECTORS)
    )
    _of_type(document, "RedactRequest", "labels")["items"]["enum"] = sorted(masked_labels)
    _of_type(document, "RedactRequest", "keep")["items"]["enum"] = sorted(masked_labels)
    _of_type(document, "HfParameters", "ignore_labels")["items"]["enum"] = ["O", *sorted(labels)]
    for shape in ("ExtractRequest", "RedactRequest"):
        _of_type(document, shape, "model", "string")["enum"] = list(engines)


def _of_type(document: Any, shape: str, field: str, json_type: str = "array") -> Any:
    """Return a field's schema, or the member of its union that has this type."""
    schema = document["components"]["schemas"][shape]["properties"][field]
    for option in schema.get("anyOf", [schema]):
        if option["type"] == json_type:
            return option
    raise LookupError(f"{shape}.{field} is no {json_type}")
