"""The OpenAPI document. BentoML's own has neither our errors, our limits nor our GET routes.

FastAPI writes it from routes that are declared here and never served.
"""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from fastapi import Body, FastAPI, Security
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.security import HTTPBearer

from surespan.rules.rule_set import DETECTORS
from surespan.serving.errors import STATUS
from surespan.serving.http import schemas
from surespan.serving.settings import Limits
from surespan.version import __version__

_TEXT = "Maria Keller joined Siemens in Munich."
_EXTRACT_EXAMPLES: dict[str, Any] = {
    "one text": {"value": {"texts": [_TEXT]}},
    "sure entities only": {"value": {"texts": [_TEXT, "Nothing to see."], "threshold": 0.9}},
    "offsets for JavaScript": {"value": {"texts": [f"👋 {_TEXT}"], "offsets": "utf16"}},
}
_REDACT_EXAMPLES: dict[str, Any] = {
    "every label": {"value": {"texts": [f"{_TEXT} Ring +44 20 7946 0958."]}},
    "all but links": {"value": {"texts": [f"{_TEXT} See https://example.com."], "keep": ["URL"]}},
    "pseudonyms": {"value": {"texts": [_TEXT], "style": "pseudonym"}},
}
_HF_EXAMPLES: dict[str, Any] = {
    "one text": {"value": {"inputs": _TEXT, "parameters": {"aggregation_strategy": "simple"}}},
    "several texts": {"value": {"inputs": [_TEXT, "Nothing to see."]}},
}
_UNCALIBRATED = {
    "description": "Sent only for an uncalibrated model, whose confidence is a raw score.",
    "schema": {"type": "string", "enum": ["false"]},
}


@cache
def openapi_document(
    limits: Limits,
    *,
    has_key: bool,
    labels: frozenset[str] = frozenset(),
    masked_labels: frozenset[str] = frozenset(),
    names: tuple[str, ...] = (),
) -> Any:
    """Describe the routes. With no labels or `names`, it says nothing about the models."""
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
        no_key = _errors(unauthorized="The API key is missing or wrong.")
        key = [Security(HTTPBearer(scheme_name="key"))]
    else:
        no_key = _errors(forbidden="The request is from elsewhere, and SURESPAN_PUBLIC is not set.")
        key = []
    errors = no_key | _errors(
        invalid_request="Bad JSON, an unknown field or label, or a value that is not allowed.",
        read_timeout="The body stalled.",
        too_large=f"Over {limits.max_body_bytes} bytes, {limits.max_texts} texts or "
        f"{limits.max_request_characters} characters. One text of over "
        f"{limits.max_text_characters} gets this as its entry, or fails a request to /hf.",
        overloaded="The queue is full.",
        inference_failed="The model could not run on these texts.",
        deadline=f"There was no answer within {limits.deadline_seconds} s.",
    )
    wait = {"description": "In seconds.", "required": True, "schema": {"type": "integer"}}
    errors[STATUS["overloaded"]]["headers"] = {"Retry-After": wait}
    hf_reply = list[schemas.HfEntity] | list[list[schemas.HfEntity]]

    @app.post("/extract", response_model=schemas.ExtractReply, responses=errors, dependencies=key)
    def extract(
        _: Annotated[schemas.ExtractRequest, Body(openapi_examples=_EXTRACT_EXAMPLES)],
    ) -> Any:
        """The entities of each text, with calibrated confidence."""

    @app.post("/redact", response_model=schemas.RedactReply, responses=errors, dependencies=key)
    def redact(_: Annotated[schemas.RedactRequest, Body(openapi_examples=_REDACT_EXAMPLES)]) -> Any:
        """Each text with its names, numbers and addresses masked. Some may be missed."""

    @app.post("/hf", response_model=hf_reply, responses=errors, dependencies=key)
    def hf(_: Annotated[schemas.HfRequest, Body(openapi_examples=_HF_EXAMPLES)]) -> Any:
        """The entities in Hugging Face's shape: an array for a text, or one for each of a list."""

    @app.get(
        "/model",
        response_model=schemas.ModelReply,
        summary="The model that runs",
        responses=no_key,
        dependencies=key,
    )
    def model() -> Any:
        """The model that runs."""

    @app.get(
        "/models",
        response_model=dict[str, schemas.ModelReply],
        summary="Each model by its name",
        responses=no_key,
        dependencies=key,
    )
    def models() -> Any:
        """The first is the default."""

    for name, summary, kind, refusals in (
        ("ui", "The demo page", HTMLResponse, None),
        ("metrics", "Metrics for Prometheus", PlainTextResponse, no_key),
        ("readyz", "Answers once the model is warm", PlainTextResponse, None),
        ("livez", "Answers while the server runs", PlainTextResponse, None),
    ):
        app.get(f"/{name}", name=name, summary=summary, response_class=kind, responses=refusals)(
            lambda: None
        )
    return _with_limits(app.openapi(), limits, sorted(labels), sorted(masked_labels), names)


def _errors(**causes: str) -> dict[int | str, dict[str, Any]]:
    return {
        STATUS[code]: {"model": schemas.Failure, "description": causes[code]} for code in causes
    }


def _with_limits(
    document: Any, limits: Limits, labels: list[str], masked_labels: list[str], names: Sequence[str]
) -> Any:
    """Add the bounds that are known only once the service runs, and drop FastAPI's own 422."""
    shapes = document["components"]["schemas"]
    del shapes["HTTPValidationError"], shapes["ValidationError"]
    for path in ("/extract", "/redact", "/hf"):
        operation = document["paths"][path]["post"]
        operation["summary"] = operation.pop("description")
        del operation["responses"]["422"]
        operation["responses"]["200"]["headers"] = {schemas.CALIBRATED_HEADER: _UNCALIBRATED}

    def array(shape: str, field: str) -> Any:
        schema = shapes[shape]["properties"][field]
        return next(option for option in schema.get("anyOf", [schema]) if option["type"] == "array")

    array("ExtractRequest", "texts")["maxItems"] = limits.max_texts
    array("RedactRequest", "texts")["maxItems"] = limits.max_texts
    array("HfRequest", "inputs")["maxItems"] = limits.max_texts
    if labels:
        array("ExtractRequest", "labels")["items"]["enum"] = sorted({*labels, *DETECTORS})
        array("RedactRequest", "labels")["items"]["enum"] = masked_labels
        array("RedactRequest", "keep")["items"]["enum"] = masked_labels
        array("HfParameters", "ignore_labels")["items"]["enum"] = ["O", *labels]
    for shape in ("ExtractRequest", "RedactRequest") if names else ():
        shapes[shape]["properties"]["model"]["anyOf"][0]["enum"] = list(names)
    return document
