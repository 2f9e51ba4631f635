"""The promote stage: where a candidate stands in the store, and moving `latest` to it."""

from dataclasses import dataclass
from pathlib import Path

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.manifest import Manifest
from surespan.artifacts.versions import Version, Versions, model_ids
from surespan.pipelines.retrain.pages import CARD
from surespan.pipelines.retrain.summary import Outcome
from surespan.pipelines.retrain.workspace import Workspace, content_hash


@dataclass(frozen=True)
class PromotionPlan:
    """`outcome` is what follows if the gates pass against `rival`."""

    outcome: Outcome
    latest: Version | None
    rival: Version | None
    # The candidate itself, if the store has it already.
    stored: Version | None


class Promotion:
    def __init__(self, versions: Versions, folder: Path, work: Workspace) -> None:
        self._versions, self._folder, self._work = versions, folder, work
        self.manifest: Manifest = read_manifest(folder)
        self._ids = model_ids(self.manifest)
        self._inputs = [self._ids, str(versions.folder.resolve())]

    def standing(self) -> PromotionPlan:
        latest, every = self._versions.latest(), self._versions.all()
        copies = [v for v in every if self._ids and v.model_ids == self._ids]
        outcome: Outcome
        stored: Version | None
        if latest in copies:
            outcome, stored = "unchanged", latest
        else:
            stored = copies[-1] if copies else None
            # The folder's own record covers a version that was deleted, or replaced by hand.
            was_latest = self._work.has_done("promote", self._inputs) and latest is not None
            # By the fp32 graph alone: exporting another precision does not make a new model.
            own = self.manifest.model_id("fp32")
            is_bad = any(v.rolled_back and v.model_ids.get("fp32") == own for v in every)
            if not (was_latest or is_bad):
                return PromotionPlan("promoted", latest, latest, stored)
            outcome = "withdrawn"
        if stored is None:
            return PromotionPlan(outcome, latest, latest, None)
        # The model that it was judged against, so that a rerun repeats that verdict for free.
        sound = (v for v in every if v.tag == stored.replaced and content_hash(v.folder))
        return PromotionPlan(outcome, latest, next(sound, None), stored)

    def apply(self, standing: PromotionPlan, card: str) -> str | None:
        """The tag of `latest`, or None if the store has changed since `standing` was read."""
        with self._versions.locked():
            if self.standing() != standing:
                return None
            if standing.outcome == "promoted":
                with self._work.running("promote"):
                    tag = self._promote(standing, card)
            else:
                assert standing.latest is not None
                self._work.skip("promote")
                tag = standing.latest.tag
            self._work.mark_done("promote", self._inputs)
            return tag

    def _promote(self, standing: PromotionPlan, card: str) -> str:
        version = standing.stored
        if version is None or content_hash(version.folder) is None:
            version = self._versions.add(self._folder, self.manifest, texts={CARD: card})
        if standing.latest:
            self._versions.note(version, replaced=standing.latest.tag)
        self._versions.make_latest(version)
        return version.tag
