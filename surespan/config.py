"""Reading a YAML file and `--set` into a model, for every command that takes a recipe."""

import os
from collections.abc import Collection, Mapping
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, ValidationError

from surespan.errors import InputError, explain
from surespan.io.limits import SETTINGS
from surespan.io.text import read_utf8_lines
from surespan.records import Record

R = TypeVar("R", bound=Record)

_LONGEST_PROBLEM = 600

# Path's own expanduser raises for an unknown user.
ShellPath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]  # noqa: PTH111


class _Loader(yaml.SafeLoader):
    """A YAML loader that reads keys as strings, so `no` is not False, and refuses repeats."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ValueError(f"line {line} repeats {key.value!r}. Rename or remove one.")
                seen.add(key.value)
                if key.value != "<<":
                    key.tag = self.DEFAULT_SCALAR_TAG
        return node


def _written_out(node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
    """Count a node's characters with each alias written out. `sizes` keeps the time linear."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    if node not in sizes:
        # An alias inside its own anchor has no end.
        sizes[node] = SETTINGS.most + 1
        inside = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        sizes[node] = 1 + sum(_written_out(child, sizes) for child in inside)
    return sizes[node]


def as_list(value: Any) -> Any:
    """Split a string such as "mr,sr" into a list, for a `BeforeValidator`."""
    if not isinstance(value, str):
        return value
    return [name.strip() for name in value.split(",")]


class Config:
    """A recipe's `values`, and the `overrides` that a user gave as flags or with `--set`."""

    def __init__(self, path: Path | None, overrides: Mapping[str, Any] | None = None) -> None:
        """Read a recipe.

        Args:
            path: A YAML file, or None for no values.
            overrides: As `parse_overrides` gives them.
        """
        values = None
        if path:
            text = "\n".join(line for _, line in read_utf8_lines(path, SETTINGS))
            values = parse_yaml(text, source=str(path))
        if not isinstance(values, dict | None):
            raise InputError(f"{path} does not hold settings. Write one a line, as `key: value`.")
        self.values: dict[str, Any] = values or {}
        self.overrides = dict(overrides or {})

    def take(self, names: Collection[str]) -> dict[str, Any]:
        """Remove these keys and return them, with overrides such as `gates.min_f1` applied."""
        taken = {}
        for name in names:
            if name in self.values:
                taken[name] = self.values.pop(name)
        for key in list(self.overrides):
            name, _, inner = key.partition(".")
            if name not in names:
                continue
            value = self.overrides.pop(key)
            if not inner:
                taken[name] = value
                continue
            section = taken.get(name) or {}
            if not isinstance(section, dict):
                raise InputError(f"--set has {key}, but {name} is not a section. Set {name}.")
            taken[name] = {**section, inner: value}
        return taken


def parse_overrides(pairs: list[str] | None, **flags: Any) -> dict[str, Any]:
    """Return the settings that a command line gives, and refuse one that is given twice.

    Args:
        pairs: The KEY=VALUE pairs of `--set`, whose values are YAML.
        flags: Settings that have a flag, each None if it was not given.
    """
    overrides = {key: value for key, value in flags.items() if value is not None}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        key = key.strip().replace("-", "_")
        if not equals or _sets_again(key, overrides):
            raise InputError(f"--set has {pair!r:.80}. Give each setting once, as mom_lambda=0.3.")
        overrides[key] = parse_yaml(value, source=f"--set {key}")
    return overrides


def _sets_again(key: str, overrides: Mapping[str, Any]) -> bool:
    """Tell whether `key` would replace an earlier value, as `gates` would `gates.min_f1`."""
    name, _, inner = key.partition(".")
    section = overrides.get(name)
    if inner and isinstance(section, dict) and inner in section:
        return True
    return any(f"{earlier}.".startswith(f"{key}.") for earlier in overrides)


def parse_yaml(text: str, *, source: str) -> Any:
    """Parse YAML with string keys, no repeated key, and a limit on its size.

    Args:
        text: One document.
        source: Its file or option, for messages.
    """
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        SETTINGS.check(_written_out(root, {}), source)
        return loader.construct_document(root)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # ValueError: a bad date too.
        problem = " ".join(str(error).split())[:_LONGEST_PROBLEM]
        if "escape character" in problem:
            problem += ". Put a value that has a backslash in single quotes."
        raise InputError(f"{source} is not valid YAML: {problem}") from None


def validated(shape: type[R], values: Mapping[str, Any], *, what: str) -> R:
    """Make a record of settings, or raise InputError with what is wrong in them.

    Args:
        shape: The record's class.
        values: The user's settings.
        what: Their name in a message, such as "training settings".
    """
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        is_misspelt = needs_quotes = False
        for complaint in error.errors():
            if complaint["type"] == "extra_forbidden" and len(complaint["loc"]) == 1:
                is_misspelt = True
            if complaint["type"] == "string_type" and complaint["input"] is not None:
                needs_quotes = True
        message = f"bad {what}: {explain(error)}."
        if is_misspelt:
            message += f" The settings are {', '.join(shape.model_fields)}."
        if needs_quotes:
            message += " YAML reads No or 007 as text only in quotes."
        raise InputError(message) from None


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """Describe how stored settings differ from the present ones; empty if they do not.

    Args:
        old: The stored settings.
        new: The present ones.
    """
    changes = []
    for key in sorted({*old, *new}):
        if old.get(key) != new.get(key):
            changes.append(f"another {key} ({old.get(key)!r:.60}, now {new.get(key)!r:.60})")
    return ", ".join(changes)
