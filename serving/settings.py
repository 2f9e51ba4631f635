"""The service's settings. Each is read from the variable SURESPAN_<NAME>."""

import hashlib
import hmac
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from starlette.datastructures import Headers

from surespan.backends.base import Device
from surespan.backends.onnx.choice import count_gpus
from surespan.confidence.efforts import Effort
from surespan.errors import InputError
from surespan.serving.errors import ApiError
from surespan.serving.sources import Source, read_sources


class _Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SURESPAN_", env_ignore_empty=True, frozen=True)

    @classmethod
    def from_environment(cls) -> Self:
        """Read the variables, and raise InputError for the first that is wrong."""
        try:
            return cls()
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            rule = problem["msg"].removeprefix("Value error, ")
            value = "empty or unusable" if name == "api_key" else repr(problem["input"])
            setting = f"SURESPAN_{name.upper()} is {value}"
            raise InputError(f"bad setting: {setting} ({rule}). Correct it, or unset it.") from None


class Limits(_Settings):
    max_body_bytes: PositiveInt = 4 * 2**20
    max_texts: PositiveInt = 256
    max_text_characters: PositiveInt = 100_000
    max_request_characters: PositiveInt = 200_000
    # Each holds a connection and a body, and the queue looks at all of them for every batch.
    max_open_requests: PositiveInt = 1_000
    deadline_seconds: PositiveInt = 300
    # These are no part of the reply of /model.
    max_wait_seconds: PositiveFloat = Field(default=4, exclude=True)
    read_timeout_seconds: PositiveFloat = Field(default=10, exclude=True)
    max_upload_bytes: PositiveInt = Field(default=64 * 2**20, exclude=True)

    def check_request(self, texts: Sequence[str]) -> None:
        """Raise ApiError if a request has too many texts or characters."""
        _check_count(len(texts), self.max_texts, "texts")
        characters = sum(map(len, texts))
        if characters > self.max_request_characters:
            # A text that is too long by itself would be refused again once the request was split.
            self.check_each_text(texts)
        _check_count(characters, self.max_request_characters, "characters")

    def check_each_text(self, texts: Sequence[str]) -> None:
        """Raise ApiError if any one text is too long."""
        longest = max(texts, key=len, default="")
        if error := self.too_long(longest):
            raise error

    def too_long(self, text: str) -> ApiError | None:
        """Return the error of a text that is too long, or None."""
        limit = self.max_text_characters
        if len(text) <= limit:
            return None
        message = f"the text has {len(text)} characters, and the limit is {limit}. Split it."
        return ApiError("too_large", message)


def _check_count(count: int, limit: int, unit: str) -> None:
    if count > limit:
        message = f"the request has {count} {unit}, and the limit is {limit}. Split it."
        raise ApiError("too_large", message)


class ModelChoice(_Settings):
    # As `read_sources` takes it.
    model: str | None = None
    watch: bool = False
    device: Device = "auto"
    precision: str = "auto"
    effort: Effort = "balanced"
    rules: Path | None = None
    # One worker's Python cannot keep a fast GPU busy. Each holds its own copy of the model there.
    workers_per_gpu: int = Field(default=1, ge=1, le=64)

    def sources(self) -> list[Source]:
        """List the models that SURESPAN_MODEL names, or else the default one."""
        return read_sources([self.model] if self.model else [])

    def workers(self) -> int:
        """Count the workers. On a CPU, one has every core and batches every request."""
        return max(1, count_gpus(self.device, self.precision) * self.workers_per_gpu)


class Access(_Settings):
    """Who is answered: those with the key, or anyone if `public`, or else this machine alone.

    An empty key is an error, since it is most likely a secret that failed to arrive.
    """

    model_config = SettingsConfigDict(env_ignore_empty=False)

    api_key: SecretStr | None = None
    public: bool = False

    @property
    def is_closed(self) -> bool:
        return self.api_key is None and not self.public

    @field_validator("public", mode="before")
    @classmethod
    def _empty_is_unset(cls, value: object) -> object:
        return value or False

    @field_validator("api_key", mode="before")
    @classmethod
    def _is_one_line(cls, key: str | None) -> str | None:
        # A secret that comes from a file often ends in a line break, which no header can hold.
        if key is None:
            return None
        line = key.strip()
        if not line or not line.isprintable():
            raise ValueError("a key is one line with no control character")
        return line

    def allows(self, headers: Headers) -> bool:
        """Say whether a request has the key, if one is set."""
        if self.api_key is None:
            return True
        scheme, _, token = headers.get("authorization", "").encode("latin-1").partition(b" ")
        # Digests have one length, so comparing them does not give away the key's.
        sent = hashlib.sha256(token.strip()).digest()
        expected = hashlib.sha256(self.api_key.get_secret_value().encode()).digest()
        return hmac.compare_digest(sent, expected) and scheme.lower() == b"bearer"
