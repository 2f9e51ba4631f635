"""The ways in which a request is refused, and the HTTP status of each."""

from typing import Literal

from starlette.responses import JSONResponse

from surespan.serving.schemas import Failure, Problem

Code = Literal["invalid_request", "too_large"]

_STATUS: dict[Code, int] = {"invalid_request": 400, "too_large": 413}


class Refusal(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code: Code = code

    def body(self) -> Failure:
        return Failure(error=Problem(code=self.code, message=str(self)))

    def response(self) -> JSONResponse:
        return JSONResponse(self.body().model_dump(), status_code=_STATUS[self.code])
