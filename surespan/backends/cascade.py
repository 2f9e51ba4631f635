"""TRANSITION: until no file imports this."""

from surespan.backends.backend import Backend


class CascadeBackend(Backend):
    pass
