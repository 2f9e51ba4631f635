"""How the bodies of requests and replies are read from JSON and written to it."""

import json
from typing import Any, Self

import bentoml
from pydantic import ConfigDict, ValidationError

from surespan.errors import explain
from surespan.io.json_rows import unique_keys
from surespan.serving.errors import ApiError, to_json_bytes

# Far more than any right object has. Each wrong one would cost a complaint of its own.
_MOST_KEYS = 64
_LONGEST_COMPLAINT = 500

STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, hide_input_in_errors=True)


class JsonBody(bentoml.IODescriptor):  # type: ignore[misc]
    # A body may hold half of an emoji, for which pydantic's JSON would refuse all of it. Fields
    # that were never set are left out. There is no docstring, as subclasses' schemas would show it.

    @classmethod
    def model_validate_json(cls, json_data: bytes) -> Self:
        body: Self = cls.model_validate(_json_object(json_data))
        return body

    def model_dump(self, **options: Any) -> Any:
        return super().model_dump(**{"exclude_unset": True, **options})

    def model_dump_json(self, **options: Any) -> str:
        return to_json_bytes(self.model_dump(**options)).decode()

    @classmethod
    def model_json_schema(cls, **options: Any) -> Any:
        """Describe the body so that BentoML's clients pass each field on as it is.

        They copy a value by its type, or by the first type of an `anyOf`: a text that is given
        for a list would become a list of letters, and an error entry would lose its error.
        """
        if options:
            # It is for an OpenAPI document, which no client reads.
            return super().model_json_schema(**options)
        schema = super().model_json_schema(ref_template="#/definitions/{model}")
        # BentoML would drop them under their usual name.
        schema["definitions"] = schema.pop("$defs", {})
        for name, field in schema["properties"].items():
            schema["properties"][name] = {"oneOf": [field]}
        return schema


class RequestBody(JsonBody):
    model_config = STRICT


def check_body(api: Any, body: bytes) -> None:
    """Raise ApiError unless a body fits the schema of an API method."""
    try:
        api.input_spec.model_validate_json(body)
    except ValidationError as error:
        # What was sent to be masked must not come back in the clear.
        problem = explain(error, may_quote=api.name != "redact")
    except ValueError as error:
        problem = str(error)
    else:
        return
    raise ApiError("invalid_request", f"{problem[:_LONGEST_COMPLAINT]}. {advice(api)}")


def advice(api: Any) -> str:
    """Say in one sentence what an API method takes."""
    required, *optional, last = api.input_spec.model_fields
    return f'Send {{"{required}": ["..."]}}, with {", ".join(optional)} or {last} if you need them.'


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        content = _DECODER.decode(body.decode("utf-8-sig"))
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


_DECODER = json.JSONDecoder(object_pairs_hook=_each_key_once)
