"""The errors that a user can act on. Any other exception is a fault of ours."""

import re
import reprlib
from collections.abc import Collection
from typing import NamedTuple

from pydantic import ValidationError

_KEPT_AT_EACH_END = 600
# A URL's password, a URL's query, which may be a signature, a colour code, a control character.
_NOT_TO_QUOTE = re.compile(
    r"(?<=://)[^\s/]*@|(?<=[\w/])\?[\w\-]+=[^\s'\")]*|\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f-\x9f]"
)


class SurespanError(Exception):
    """An error whose message gives the value, the rule and the remedy."""


class InputError(SurespanError, ValueError):
    """A file, model or option cannot be used. The command line exits with 2."""


class BackendError(InputError):
    """A backend could not load or run a sound file, or gave logits that are NaN or infinite."""


class Problem(NamedTuple):
    """Why something does not work, and what to do. Neither ends in a full stop."""

    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}"


class GpuError(BackendError):
    """A GPU cannot run a graph."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.problem}."


class DeviceLostError(GpuError):
    """A GPU will run nothing more in this process."""


class SlowPatternError(InputError):
    """A rule's pattern took too long on one text."""


class DivergedError(InputError):
    """Training met a loss or a weight that is NaN or infinite."""


class GateError(SurespanError):
    """A check on a model's answers failed. The command line exits with 1."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise InputError unless an option has one of its choices.

    Args:
        name: What the message calls the option.
        value: What was given.
        choices: What may be given, in the order of the message.
    """
    if value not in choices:
        raise InputError(f"{name} {value!r} is unknown. Choose from {', '.join(choices)}.")


def whole_message(error: BaseException) -> str:
    """Put a library's error on one line, with its advice, to quote inside one of ours.

    A long one loses its middle, as causes and remedies stand at the ends.
    """
    words = _NOT_TO_QUOTE.sub("", str(error)).split()
    message = " ".join(words) or type(error).__name__
    if len(message) > 2 * _KEPT_AT_EACH_END:
        message = f"{message[:_KEPT_AT_EACH_END]} ... {message[-_KEPT_AT_EACH_END:]}"
    return message


def first_line(error: BaseException) -> str:
    """Quote an error that arose on a user's text, which its other lines may hold."""
    lines = str(error).strip().splitlines()
    if not lines:
        return type(error).__name__
    return lines[0][:300]


def explain(error: ValidationError, *, may_quote: bool = True) -> str:
    """Put pydantic's first few complaints on one line.

    Args:
        error: What a model's validation raised.
        may_quote: Whether to show the wrong values, which may be a user's text.
    """
    problems = []
    for problem in error.errors()[:3]:
        field = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "no such field"
        elif may_quote and field and problem["type"] != "missing":
            message += f", got {reprlib.repr(problem['input']):.100}"
        if field:
            message = f"{field[:100]!r}: {message}"
        problems.append(message)
    return "; ".join(problems)
