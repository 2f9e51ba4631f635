"""Pointing `latest` at another version. Nothing is deleted, so it can be undone."""

from dataclasses import dataclass

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.store import check_store_name
from surespan.artifacts.versions import Version, Versions
from surespan.errors import InputError


@dataclass(frozen=True)
class Rollback:
    """`was` is None if `latest` could not be read."""

    latest: str
    was: str | None


def rollback(name: str, *, to: str | None = None) -> Rollback:
    """`to` is a version or a tag. Without it, the version that `latest` replaced."""
    check_store_name(name)
    versions = Versions(name)
    with versions.locked():
        if not (every := versions.all()):
            raise InputError(
                f"BentoML's model store has no {name!r}. `bentoml models list` shows what it has."
            )
        try:
            latest = versions.latest()
        except InputError:
            if to is None:
                raise
            latest = None
        target = _named(to, every) if to is not None else _before(latest or every[-1], every)
        read_manifest(target.folder)
        if latest and target.added < latest.added:
            # First, so that no kill leaves `latest` moved and `retrain` free to move it back.
            versions.note(latest, rolled_back=True)
        if target.rolled_back:
            versions.note(target, rolled_back=False)
        versions.make_latest(target)
    return Rollback(target.tag, latest.tag if latest else None)


def _named(to: str, every: list[Version]) -> Version:
    for version in every:
        if to in (version.tag, version.folder.name):
            return version
    raise InputError(f"there is no version {to!r}. The newest are {_listed(every)}.")


def _before(latest: Version, every: list[Version]) -> Version:
    usable = [v for v in every if v.tag != latest.tag and not v.rolled_back]
    replaced = [v for v in usable if v.tag == latest.replaced]
    if choices := replaced or [v for v in usable if v.added < latest.added]:
        return choices[-1]
    raise InputError(
        f"{latest.tag} has no earlier version to go back to. Name one with --to; the newest are "
        f"{_listed(every)}."
    )


def _listed(every: list[Version]) -> str:
    return ", ".join(v.tag + " (rolled back)" * v.rolled_back for v in every[:-6:-1])
