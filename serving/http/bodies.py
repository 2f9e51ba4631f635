"""From the bytes of a request to its checked fields."""

import json
from typing import Any

from pydantic import ValidationError

from surespan.errors import explain
from surespan.io.json_rows import unique_keys
from surespan.serving.errors import ApiError
from surespan.serving.http.schemas import ExtractRequest, HfRequest, RedactRequest
from surespan.serving.settings import Limits

Posted = ExtractRequest | HfRequest | RedactRequest

# The routes that take a body, each with its fields and the advice for a wrong one.
POSTED: dict[str, tuple[type[Posted], str]] = {
    "/extract": (
        ExtractRequest,
        'Send {"texts": ["..."]}, with threshold, labels, offsets, near_misses or model.',
    ),
    "/redact": (
        RedactRequest,
        'Send {"texts": ["..."]}, with labels, keep, style, offsets and model if you need them.',
    ),
    "/hf": (
        HfRequest,
        'Send {"inputs": "..."}, with aggregation_strategy and ignore_labels under "parameters" '
        "if you need them.",
    ),
}

# Far more than any right object has. Each wrong one would cost a complaint of its own.
_MOST_KEYS = 64
_LONGEST_COMPLAINT = 500


def parse(path: str, body: bytes, limits: Limits) -> Posted:
    shape, advice = POSTED[path]
    try:
        request = shape.model_validate(_json_object(body))
    except ValueError as error:
        problem = str(error)
        if isinstance(error, ValidationError):
            problem = explain(error, may_quote=shape is not RedactRequest)
        raise ApiError("invalid_request", f"{problem[:_LONGEST_COMPLAINT]}. {advice}") from None
    _check_size(len(request.texts), limits.max_texts, "texts")
    characters = sum(map(len, request.texts))
    # A text that is too long by itself would be refused again once the request was split.
    longest = too_long(max(request.texts, key=len, default=""), limits)
    if longest and characters > limits.max_request_characters:
        raise longest
    _check_size(characters, limits.max_request_characters, "characters")
    return request


def too_long(text: str, limits: Limits) -> ApiError | None:
    limit = limits.max_text_characters
    message = f"the text has {len(text)} characters, and the limit is {limit}. Split it."
    return ApiError("too_large", message) if len(text) > limit else None


def _check_size(count: int, limit: int, unit: str) -> None:
    if count > limit:
        message = f"the request has {count} {unit}, and the limit is {limit}. Split it."
        raise ApiError("too_large", message)


def _json_object(body: bytes) -> dict[str, Any]:
    """Parse with `json`, since pydantic refuses a whole body for half of an emoji in one text."""
    try:
        content = json.loads(body.decode("utf-8-sig"), object_pairs_hook=_each_key_once)
    except UnicodeDecodeError as error:
        raise ValueError(f"Invalid JSON: byte {error.start} is not UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"Invalid JSON: {error}") from None
    except RecursionError:
        raise ValueError("Invalid JSON: it is nested too deeply") from None
    if not isinstance(content, dict):
        raise ValueError("the body is not a JSON object")
    return content


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(pairs) > _MOST_KEYS:
        raise ValueError(f"an object has {len(pairs)} fields")
    return unique_keys(pairs)
