"""The optional API key."""

import hashlib
import hmac
import os
from typing import Self

from starlette.datastructures import Headers

from surespan.errors import InputError
from surespan.serving.errors import ApiError

_VARIABLE = "SURESPAN_API_KEY"


class Access:
    """With no key, everyone is let in."""

    def __init__(self, key: str | None = None) -> None:
        # Digests have one length, so comparing them does not give away the key's.
        self._digest = None if key is None else hashlib.sha256(os.fsencode(key)).digest()

    @classmethod
    def from_environment(cls) -> Self:
        if _VARIABLE not in os.environ:
            return cls()
        # A secret that comes from a file often ends in a line break, which no header can hold.
        key = os.environ[_VARIABLE].strip()
        if not key or not key.isprintable():
            raise InputError(
                f"{_VARIABLE} is empty or holds a control character. Give a key on one line, or "
                "unset it to serve without one."
            )
        return cls(key)

    @property
    def has_key(self) -> bool:
        return self._digest is not None

    def allows(self, headers: Headers) -> bool:
        if self._digest is None:
            return True
        scheme, _, token = headers.get("authorization", "").encode("latin-1").partition(b" ")
        right = hmac.compare_digest(hashlib.sha256(token.strip()).digest(), self._digest)
        return right and scheme.lower() == b"bearer"

    def require(self, headers: Headers) -> None:
        if not self.allows(headers):
            problem = "wrong" if "authorization" in headers else "missing"
            message = f"the API key is {problem}. Send the header 'Authorization: Bearer KEY'."
            raise ApiError("unauthorized", message, headers={"WWW-Authenticate": "Bearer"})
