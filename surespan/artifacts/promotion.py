"""Moving `latest` in the model store: forward to a candidate, or back to an earlier version."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.store import Version, Versions, check_store_name, model_ids
from surespan.artifacts.workspace import Stamp, Workspace, content_hash
from surespan.errors import InputError
from surespan.records import digest

CARD = "model_card.md"
Outcome = Literal["promoted", "unchanged", "withdrawn", "refused"]


@dataclass(frozen=True)
class PromotionPlan:
    """What promoting would do: `outcome` follows if the gates pass against `baseline`."""

    outcome: Outcome
    latest: Version | None
    baseline: Version | None
    # The candidate itself, if the store has it already.
    stored: Version | None


class Promotion:
    """Makes the bundle in `folder` the latest of `versions`, unless it was once taken back.

    Other graphs of the same model make a new version only if they were asked for (`by_graphs`).
    """

    def __init__(
        self, versions: Versions, folder: Path, work: Workspace, *, by_graphs: bool
    ) -> None:
        self._versions, self._folder, self._work = versions, folder, work
        self.manifest = read_manifest(folder)
        self._ids = model_ids(self.manifest)
        self._by_graphs = by_graphs
        identity = self._identity(self._ids)
        self._stamp = Stamp(inputs=digest([identity, str(versions.folder.resolve())]))

    def _identity(self, ids: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in ids.items() if self._by_graphs or name == "fp32"}

    def plan(self) -> PromotionPlan:
        latest, every = self._versions.latest(), self._versions.all()
        identity = self._identity(self._ids)
        copies = [v for v in every if identity and self._identity(v.model_ids) == identity]
        stored = copies[-1] if copies else None
        # The workspace's own record covers a version that was deleted, or replaced by hand.
        was_latest = latest is not None and self._work.read("promote", Stamp) == self._stamp
        # By the fp32 graph alone: exporting another precision does not make a new model.
        own = self.manifest.model_id("fp32")
        was_rolled_back = any(v.rolled_back and v.model_ids.get("fp32") == own for v in every)
        outcome: Outcome = "withdrawn"
        if latest in copies:
            outcome, stored = "unchanged", latest
        elif not (was_latest or was_rolled_back):
            exact = (v for v in reversed(copies) if v.model_ids == self._ids)
            return PromotionPlan("promoted", latest, latest, next(exact, None))
        if stored is None:
            return PromotionPlan(outcome, latest, latest, None)
        # The model that it was judged against, so that a rerun repeats that verdict for free.
        sound = (v for v in every if v.tag == stored.replaced and content_hash(v.folder))
        return PromotionPlan(outcome, latest, next(sound, None), stored)

    def judged(self, plan: PromotionPlan) -> Path:
        """Return the bundle that the verdict is about: `latest`, if that is this model."""
        if plan.outcome == "unchanged" and plan.stored:
            return plan.stored.folder
        return self._folder

    def apply(self, plan: PromotionPlan, card: str) -> Version | None:
        """Carry out a plan and return `latest`, or None if the store has changed since."""
        with self._versions.locked():
            if self.plan() != plan:
                return None
            if plan.outcome == "promoted":
                with self._work.running("promote"):
                    self._promote(plan, card)
            else:
                self._work.skip("promote")
            self._work.write("promote", self._stamp)
            return self._versions.latest()

    def _promote(self, plan: PromotionPlan, card: str) -> None:
        version = plan.stored
        if version is None or content_hash(version.folder) is None:
            version = self._versions.add(self._folder, self.manifest, texts={CARD: card})
        if plan.latest:
            self._versions.note(version, replaced=plan.latest.tag)
        self._versions.make_latest(version)


@dataclass(frozen=True)
class Rollback:
    """The tags of `latest` after and before. `was` is None if it could not be read."""

    latest: str
    was: str | None


def rollback(name: str, *, to: str | None = None) -> Rollback:
    """Point `latest` at another version. Nothing is deleted, so it can be undone.

    Args:
        name: A name in BentoML's model store.
        to: A version or a tag. Without it, the version that `latest` replaced.
    """
    check_store_name(name)
    versions = Versions(name)
    with versions.locked():
        every = versions.all()
        if not every:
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
    newest = reversed(every[-5:])
    return ", ".join(f"{v.tag} (rolled back)" if v.rolled_back else v.tag for v in newest)
