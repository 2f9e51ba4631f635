"""The ways in which a request is refused, and the HTTP status of each."""

from typing import Literal

from starlette.responses import JSONResponse

from surespan.serving.schemas import Failure, Problem

Code = Literal["invalid_request", "too_large", "overloaded", "inference_failed", "deadline"]

_STATUS: dict[Code, int] = {
    "invalid_request": 400,
    "too_large": 413,
    "overloaded": 429,
    "inference_failed": 500,
    "deadline": 504,
}


class Refusal(Exception):
    def __init__(self, code: Code, message: str, *, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.code: Code = code
        self.retry_after = retry_after

    def body(self) -> Failure:
        return Failure(error=Problem(code=self.code, message=str(self)))

    def response(self) -> JSONResponse:
        headers = {"Retry-After": str(self.retry_after)} if self.retry_after else None
        return JSONResponse(self.body().model_dump(), _STATUS[self.code], headers)
