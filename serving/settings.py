"""The service's settings. Each is read from the variable SURESPAN_<NAME>."""

import os
from typing import Self

from pydantic import AliasGenerator, BaseModel, ConfigDict, PositiveInt, ValidationError

from surespan.backends.base import Device
from surespan.backends.onnx import cuda
from surespan.errors import InputError, explain


class _FromEnvironment(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        alias_generator=AliasGenerator(validation_alias=lambda name: f"SURESPAN_{name.upper()}"),
        populate_by_name=True,
    )

    @classmethod
    def from_environment(cls) -> Self:
        values = {k: v for k, v in os.environ.items() if k.startswith("SURESPAN_") and v}
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"bad setting {explain(error)}. Correct it, or unset it.") from None


class Limits(_FromEnvironment):
    max_body_bytes: PositiveInt = 4 * 2**20
    max_texts: PositiveInt = 256
    max_text_characters: PositiveInt = 100_000
    max_request_characters: PositiveInt = 200_000
    # Each holds a connection and a body, and the queue looks at all of them for every batch.
    max_open_requests: PositiveInt = 1_000
    deadline_seconds: PositiveInt = 300


class ModelChoice(_FromEnvironment):
    # Where `make serve` builds the default bundle.
    model: str = "./models/default"
    device: Device = "auto"
    precision: str = "auto"

    def workers(self) -> int:
        """One for each GPU. On a CPU one worker has every core, and sees every request to batch."""
        on_cpu = self.device == "cpu" or self.precision == "int8"
        return 1 if on_cpu else max(1, len(cuda.find_gpus().memory))
