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
_VERSIONS_TO_LIST = 5


@dataclass(frozen=True)
class PromotionPlan:
    """What promoting would do.

    Attributes:
        outcome: What follows if the gates pass.
        latest: The store's `latest` when the plan was made.
        baseline: The version to compare the candidate with.
        stored: The candidate itself, if the store has it already.
    """

    outcome: Outcome
    latest: Version | None
    baseline: Version | None
    stored: Version | None


class Promotion:
    """Makes a candidate the `latest` of a name, unless it was once taken back.

    Args:
        versions: The name in the store.
        folder: The candidate's bundle.
        work: The retraining's workspace, which remembers what it has promoted.
        by_graphs: Whether the same model with other graphs counts as a new version.
    """

    def __init__(
        self, versions: Versions, folder: Path, work: Workspace, *, by_graphs: bool
    ) -> None:
        self._versions = versions
        self._folder = folder
        self._work = work
        self._by_graphs = by_graphs
        self.manifest = read_manifest(folder)
        self._ids = model_ids(self.manifest)
        store = str(versions.folder.resolve())
        self._stamp = Stamp(inputs=digest([self._identity(self._ids), store]))

    def plan(self) -> PromotionPlan:
        """Decide what promoting would do to the store as it is now."""
        with self._versions.locked():
            latest = self._versions.latest()
            every = self._versions.all()
        copies = [version for version in every if self._is_copy(version)]
        if latest and latest in copies:
            return PromotionPlan("unchanged", latest, _judged_against(latest, every), latest)
        if self._was_withdrawn(latest, every):
            if not copies:
                return PromotionPlan("withdrawn", latest, latest, None)
            stored = copies[-1]
            return PromotionPlan("withdrawn", latest, _judged_against(stored, every), stored)
        for version in reversed(copies):
            if version.model_ids == self._ids:
                return PromotionPlan("promoted", latest, latest, version)
        return PromotionPlan("promoted", latest, latest, None)

    def judged(self, plan: PromotionPlan) -> Path:
        """Return the bundle that the verdict is about: `latest`, if that is this model."""
        if plan.outcome == "unchanged" and plan.stored:
            return plan.stored.folder
        return self._folder

    def apply(self, plan: PromotionPlan, card: str) -> Version | None:
        """Carry out a plan and return `latest`, or None if the store has changed since.

        Args:
            plan: From `plan`, once the gates have passed against its baseline.
            card: The model card, which a new version gets as a file.
        """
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

    def _identity(self, ids: Mapping[str, str]) -> dict[str, str]:
        """Pick the model ids that tell one version from another."""
        if self._by_graphs:
            return dict(ids)
        if "fp32" in ids:
            return {"fp32": ids["fp32"]}
        return {}

    def _is_copy(self, version: Version) -> bool:
        identity = self._identity(self._ids)
        return bool(identity) and self._identity(version.model_ids) == identity

    def _was_withdrawn(self, latest: Version | None, every: list[Version]) -> bool:
        # The workspace's record covers a version that was deleted, or replaced by hand.
        if latest and self._work.read("promote", Stamp) == self._stamp:
            return True
        # By the fp32 graph alone: exporting another precision does not make a new model.
        fp32_id = self.manifest.model_id("fp32")
        for version in every:
            if version.rolled_back and version.model_ids.get("fp32") == fp32_id:
                return True
        return False

    def _promote(self, plan: PromotionPlan, card: str) -> None:
        replaced = None
        if plan.latest:
            replaced = plan.latest.tag
        if plan.stored and content_hash(plan.stored.folder):
            self._versions.make_latest(plan.stored, replaced=replaced)
        else:
            self._versions.add(self._folder, self.manifest, texts={CARD: card}, replaced=replaced)


def _judged_against(stored: Version, every: list[Version]) -> Version | None:
    """Find the version that `stored` replaced, so that a rerun repeats that verdict for free."""
    for version in every:
        if version.tag == stored.replaced and content_hash(version.folder):
            return version
    return None


@dataclass(frozen=True)
class Rollback:
    """The tags of `latest` after and before. `was` is None if it could not be read."""

    latest: str
    was: str | None


def rollback(name: str, *, to: str | None = None) -> Rollback:
    """Point `latest` at another version. Every version is kept, so it can be undone.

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
        if to is None:
            target = _version_before(latest or every[-1], every)
        else:
            target = _version_named(to, every)
        read_manifest(target.folder)
        if latest is None:
            versions.make_latest(target)
            return Rollback(target.tag, None)
        if target.added < latest.added:
            versions.make_latest(target, rolled_back=latest.tag)
        elif target != latest:
            versions.make_latest(target)
    return Rollback(target.tag, latest.tag)


def _version_named(to: str, every: list[Version]) -> Version:
    for version in every:
        if to in (version.tag, version.folder.name):
            return version
    raise InputError(f"there is no version {to!r}. The newest are {_newest_tags(every)}.")


def _version_before(latest: Version, every: list[Version]) -> Version:
    """Find the version that `latest` replaced, or else the last one that was added before it."""
    usable = [version for version in every if version != latest and not version.rolled_back]
    for version in usable:
        if version.tag == latest.replaced:
            return version
    for version in reversed(usable):
        if version.added < latest.added:
            return version
    raise InputError(
        f"{latest.tag} has no earlier version to go back to. Name one with --to; the newest are "
        f"{_newest_tags(every)}."
    )


def _newest_tags(every: list[Version]) -> str:
    tags = []
    for version in reversed(every[-_VERSIONS_TO_LIST:]):
        if version.rolled_back:
            tags.append(f"{version.tag} (rolled back)")
        else:
            tags.append(version.tag)
    return ", ".join(tags)
