"""The OpenAPI document. BentoML's own has neither our errors, our limits nor our GET routes."""

from collections.abc import Sequence
from typing import Any

from pydantic.json_schema import models_json_schema

from surespan.serving.errors import STATUS, Code
from surespan.serving.http.schemas import (
    ExtractReply,
    ExtractRequest,
    Failure,
    HfEntity,
    HfRequest,
    ModelReply,
)
from surespan.serving.settings import Limits
from surespan.version import __version__

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
_TEXT = "Maria Keller joined Siemens in Munich."
_EXTRACT_EXAMPLES: Json = {
    "one text": {"texts": [_TEXT]},
    "sure entities only": {"texts": [_TEXT, "Nothing to see."], "threshold": 0.9},
    "offsets for JavaScript": {"texts": [f"👋 {_TEXT}"], "offsets": "utf16"},
}
_HF_EXAMPLES: Json = {
    "one text": {"inputs": _TEXT, "parameters": {"aggregation_strategy": "simple"}},
    "several texts": {"inputs": [_TEXT, "Nothing to see."]},
}
_ENTITY = {"text": "Maria Keller", "label": "PER", "start": 0, "end": 12, "confidence": 0.99}
_HF_ENTITY = {"entity_group": "PER", "score": 0.99, "word": "Maria Keller", "start": 0, "end": 12}


def openapi_document(limits: Limits, *, has_key: bool, labels: Sequence[str] = ()) -> Json:
    """With no `labels`, it says nothing about the model."""
    causes = _causes(limits)
    key: dict[Code, str] = {"unauthorized": causes.pop("unauthorized")}
    locked: Json = {"security": [{"key": []}]} if has_key else {}
    on_model, on_any = _errors(key if has_key else {}), _errors(causes)

    def post(name: str, summary: str, body: Json, reply: Json) -> Json:
        responses = {"200": {"description": "The entities.", **reply}, **on_any, **on_model}
        fields = {"requestBody": {"required": True, **body}, "responses": responses}
        return {"post": {"operationId": name, "summary": summary, **fields, **locked}}

    hf_entities = {"type": "array", "items": _reference(HfEntity)}
    described = {"200": {"description": "The model.", **_json(_reference(ModelReply))}}
    paths = {
        "/extract": post(
            "extract",
            "The entities of each text, with calibrated confidence",
            _json(_reference(ExtractRequest), _EXTRACT_EXAMPLES),
            _json(
                _reference(ExtractReply),
                {"one text": {"model": "0123456789abcdef", "results": [{"entities": [_ENTITY]}]}},
            ),
        ),
        "/hf": post(
            "hf",
            "The same in Hugging Face's shape: an array for a text, or one for each of a list",
            _json(_reference(HfRequest), _HF_EXAMPLES),
            _json(
                {"anyOf": [hf_entities, {"type": "array", "items": hf_entities}]},
                {"one text": [_HF_ENTITY]},
            ),
        ),
        "/model": _get("model", "The model that runs", {**described, **on_model}, locked),
        "/ui": _get("ui", "The demo page", _text("text/html")),
        "/metrics": _get("metrics", "Metrics for Prometheus", {**_text("text/plain"), **on_model}),
        "/readyz": _get("readyz", "Answers once the model is warm", _text("text/plain")),
        "/livez": _get("livez", "Answers while the server runs", _text("text/plain")),
    }
    components: Json = {"schemas": _schemas(limits, labels)}
    if has_key:
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    summary = "Named entities, each with the probability that it is exactly right."
    return {
        "openapi": "3.1.0",
        "info": {"title": "surespan", "version": __version__, "description": summary},
        "paths": paths,
        "components": components,
    }


def _causes(limits: Limits) -> dict[Code, str]:
    return {
        "invalid_request": "Bad JSON, an unknown field or label, or a value that is not allowed.",
        "unauthorized": "The API key is missing or wrong.",
        "too_large": (
            f"Over {limits.max_body_bytes} bytes, {limits.max_texts} texts or "
            f"{limits.max_request_characters} characters. One text of over "
            f"{limits.max_text_characters} gets this as its entry, or fails a request to /hf."
        ),
        "overloaded": "The queue is full.",
        "inference_failed": "The model could not run on these texts.",
        "deadline": f"There was no answer within {limits.deadline_seconds} s.",
    }


def _errors(causes: dict[Code, str]) -> Json:
    responses: Json = {}
    for code, cause in causes.items():
        example: Json = {code: {"error": {"code": code, "message": cause}}}
        response = {"description": cause, **_json(_reference(Failure), example)}
        if code == "overloaded":
            wait = {"description": "In seconds.", "required": True, "schema": {"type": "integer"}}
            response["headers"] = {"Retry-After": wait}
        responses[str(STATUS[code])] = response
    return responses


def _schemas(limits: Limits, labels: Sequence[str]) -> Json:
    """The bodies, with the bounds that are known only once the service runs."""
    shapes = (ExtractRequest, HfRequest, ExtractReply, HfEntity, ModelReply, Failure)
    _, document = models_json_schema(
        [(shape, "serialization") for shape in shapes], ref_template=_REFERENCE
    )
    schemas: Json = document["$defs"]

    def array(shape: str, field: str) -> Json:
        schema = schemas[shape]["properties"][field]
        options: list[Json] = schema.get("anyOf", [schema])
        return next(option for option in options if option["type"] == "array")

    array("ExtractRequest", "texts")["maxItems"] = limits.max_texts
    array("HfRequest", "inputs")["maxItems"] = limits.max_texts
    if labels:
        array("ExtractRequest", "labels")["items"]["enum"] = list(labels)
        array("HfParameters", "ignore_labels")["items"]["enum"] = ["O", *labels]
    return schemas


def _get(name: str, summary: str, responses: Json, more: Json | None = None) -> Json:
    return {
        "get": {"operationId": name, "summary": summary, "responses": responses, **(more or {})}
    }


def _text(media_type: str) -> Json:
    return {"200": {"description": "OK.", "content": {media_type: {"schema": {"type": "string"}}}}}


def _json(schema: Json, examples: Json | None = None) -> Json:
    shown = {"examples": {k: {"value": v} for k, v in examples.items()}} if examples else {}
    return {"content": {"application/json": {"schema": schema, **shown}}}


def _reference(shape: type) -> Json:
    return {"$ref": _REFERENCE.format(model=shape.__name__)}
