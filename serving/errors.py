"""The errors of the HTTP API, and the status of each."""

import json
import logging
import math
import traceback
from collections.abc import Mapping
from typing import Any

from pydantic_core import PydanticSerializationError, to_json
from starlette.responses import JSONResponse

logger = logging.getLogger(__name__)

STATUS = {
    "invalid_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "read_timeout": 408,
    "too_large": 413,
    "overloaded": 429,
    "inference_failed": 500,
    "deadline": 504,
}


def to_json_bytes(content: Any) -> bytes:
    """Write compact JSON, even of a text with a lone surrogate."""
    try:
        return to_json(content, inf_nan_mode="null")
    except PydanticSerializationError:
        # UTF-8 has no lone surrogate, and the slower `json` escapes one.
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


class JsonResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_json_bytes(content)


class ApiError(Exception):
    """Why a request, or one of its texts, has no answer.

    Args:
        code: A key of STATUS.
        message: The cause and the remedy, for the client. It is never logged.
        headers: Headers of the reply, such as Retry-After.
    """

    def __init__(
        self, code: str, message: str, *, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = STATUS[code]
        self.headers = headers

    def body(self) -> dict[str, Any]:
        return {"error": {"code": self.code, "message": str(self)}}

    def response(self) -> JsonResponse:
        return JsonResponse(self.body(), self.status, self.headers)


def overloaded(cause: str, seconds: float) -> ApiError:
    """Make a 429 that asks the client to come back in `seconds`."""
    wait = max(1, math.ceil(seconds))
    message = f"{cause}. Try again in {wait} s."
    return ApiError("overloaded", message, headers={"Retry-After": str(wait)})


def queue_is_full(seconds: float) -> ApiError:
    return overloaded("the queue holds all that can be done in time", seconds)


def internal_error(error: Exception) -> ApiError:
    """Log where it happened, without its message, which may quote a user's text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s, whose message is withheld, at:\n%s", type(error).__name__, frames.rstrip())
    message = f"surespan failed with {type(error).__name__}. The server's log says where."
    return ApiError("inference_failed", message)
