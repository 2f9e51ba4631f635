"""The decorator that gives a BentoML API method strict input and our errors."""

import functools
import inspect
from typing import Any

from pydantic import create_model

from surespan.serving.errors import ApiError, internal_error
from surespan.serving.http.bodies import RequestBody


def checked(api: Any) -> Any:
    """Make a method's schema strict, and turn its exceptions into replies.

    By default BentoML ignores a misspelt field, and logs the message of every exception, which
    may quote a user's text. A caller in the same process gets the exception itself.

    Args:
        api: What `bentoml.api` has made of an async method that takes `ctx`.
    """
    method = api.func
    name = f"{api.name.title()}Request"
    api.input_spec = create_model(name, __base__=(RequestBody, api.input_spec))

    @functools.wraps(method)
    async def call(service: object, *positional: Any, ctx: Any = None, **named: Any) -> Any:
        if ctx is None:
            arguments = api.input_spec.from_inputs(*positional, **named)
            return await method(service, **dict(arguments))
        try:
            return await method(service, ctx=ctx, **named)
        except ApiError as error:
            response = error.response()
        except Exception as error:  # noqa: BLE001 (it is logged, and the client is told)
            response = internal_error(error).response()
        ctx.response.status_code = response.status_code
        return response

    # BentoML asks for the signature on every request.
    call.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    api.func = call
    return api
