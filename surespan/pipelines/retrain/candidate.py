"""The stages that make a candidate: tune, train, distill, calibrate, export and parity."""

import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.manifest import Parity
from surespan.artifacts.workspace import Workspace, content_hash
from surespan.errors import GateError
from surespan.export.limits import holds_on_both
from surespan.extras import library_versions
from surespan.io.files import remove
from surespan.pipelines.calibrate import calibrate
from surespan.pipelines.distill import distill
from surespan.pipelines.export import export
from surespan.pipelines.parity import parity
from surespan.pipelines.retrain.inputs import Inputs
from surespan.pipelines.retrain.recipe import Distill, Recipe
from surespan.pipelines.train import train
from surespan.pipelines.tune import tune
from surespan.records import digest
from surespan.training.config import TrainConfig, working_folder
from surespan.training.defaults import with_defaults
from surespan.training.distill.config import DistillConfig
from surespan.training.tuning.search import Search, with_values

logger = logging.getLogger(__name__)


@dataclass
class CandidateModel:
    """The last model that was made: the bundle, unless a gate failed on the way."""

    folder: Path
    best_trial: dict[str, Any] | None = None
    parity: dict[str, Parity] = field(default_factory=dict)
    failure: str | None = None


class CandidateBuilder:
    def __init__(self, recipe: Recipe, inputs: Inputs, work: Workspace, *, progress: bool) -> None:
        self._sections, self._inputs, self._work = recipe.sections, inputs, work
        self._out, self._progress = recipe.training.out, progress
        copies = {role: inputs.copy_of(role) for role in ("train", "dev")}
        self._config = with_defaults(with_values(recipe.training, copies), inputs.corpora["train"])

    def build(self) -> CandidateModel:
        search = self._sections.tune
        best = self._tune(search) if search else None
        made = CandidateModel(self._train(best["values"] if best else {}), best)
        if self._sections.distill:
            made.folder = self._distill(made.folder, self._sections.distill)
        try:
            made.folder = run = self._calibrate(made.folder)
            made.folder = self._export(run)
        except GateError as error:
            made.failure = str(error)
        else:
            made.parity = self._parity(run, made.folder)
            self._apply_parity(made)
        return made

    def _apply_parity(self, made: CandidateModel) -> None:
        """Refuse a candidate for a graph that must pass, and leave out any other that fails."""
        on_dev, failed = read_manifest(made.folder).parity, {}
        for precision, result in made.parity.items():
            if result.passed or (precision != "fp32" and holds_on_both(on_dev[precision], result)):
                continue
            why = (
                f"on the held-out data the {precision} graph does not answer as PyTorch does: "
                f"{result.failures()}"
            )
            if precision == "fp32" or self._sections.export.graphs:
                remedy = (
                    "Train again" if precision == "fp32" else "Leave it out of export.precision"
                )
                made.failure = f"{why}. {remedy}."
                return
            logger.warning("Left out: %s.", why)
            failed[precision] = result
        trimmed = self._out / "trimmed"
        remove(trimmed)
        if failed:
            from surespan.export.bundle import copy_without

            copy_without(made.folder, failed, trimmed)
            made.folder = trimmed

    def _learnt_from(self, config: TrainConfig) -> list[Any]:
        return [config.identity(), *(self._inputs.hashes[k] for k in ("train", "dev", "sources"))]

    def _tune(self, search: Search) -> dict[str, Any]:
        how = search.model_dump(exclude={"trials", "prune"})
        study = [self._learnt_from(self._config), how, search.is_grid(search.spaces(self._config))]
        # Named by what makes trials comparable: more trials go on, and new data starts afresh.
        out = self._out / "tune" / f"search-{digest(study)[:16]}"
        config = with_values(self._config, {"out": out, "resume": False})
        best: dict[str, Any] = self._work.stage(
            "tune",
            lambda: asdict(tune(config, search, progress=self._progress).best),
            inputs=[study, search.trials, search.prune],
        )
        return best

    def _train(self, tuned: dict[str, Any]) -> Path:
        out = self._out / "run"
        config = with_values(self._config, {**tuned, "out": out, "resume": True})
        self._work.stage(
            "train",
            lambda: train(config, overwrite=True, progress=self._progress).weights_sha256,
            inputs=self._learnt_from(config),
            output=out,
            unfinished=working_folder(out),
        )
        return out

    def _distill(self, run: Path, section: Distill) -> Path:
        out, copy_of, hashes = self._out / "distilled", self._inputs.copy_of, self._inputs.hashes
        config = DistillConfig(**section.model_dump(include=set(DistillConfig.model_fields)))
        unseen = [role for role in ("calibration", "held_out") if role in hashes]

        def make() -> None:
            distill(
                run,
                texts=section.texts or self._inputs.folder / "train.jsonl",
                text_field=section.text_field if section.texts else "text",
                out=out,
                dev=copy_of("dev"),
                train=copy_of("train"),
                unseen=list(map(copy_of, unseen)),
                student=section.student,
                max_f1_loss=section.max_f1_loss,
                teacher_share=section.teacher_share,
                config=config,
                resume=True,
                overwrite=True,
                device=self._config.device,
                progress=self._progress,
            )

        settings = section.model_dump(exclude={"texts", "student", "checkpoint_minutes"})
        inputs = [content_hash(run), settings, [hashes[role] for role in ("distill", *unseen)]]
        self._work.stage("distill", make, inputs=inputs, output=out, unfinished=working_folder(out))
        return out

    def _calibrate(self, run: Path) -> Path:
        out, section = self._out / "calibrated", self._sections.calibrate
        role = "calibration" if section.data else "dev"
        # Without a recall goal, the stage has the inputs that it had before there was one.
        settings = section.model_dump(
            exclude={"data"} if section.target_recall else {"data", "target_recall"}
        )

        def make() -> None:
            data, device = self._inputs.copy_of(role), self._config.device
            calibrate(
                run,
                data=data,
                out=out,
                device=device,
                overwrite=True,
                progress=self._progress,
                **settings,
            )

        inputs = [content_hash(run), self._inputs.hashes[role], settings]
        self._work.stage("calibrate", make, inputs=inputs, output=out)
        return out

    def _export(self, run: Path) -> Path:
        out, graphs = self._out / "bundle", self._sections.export.graphs
        data, device = self._inputs.copy_of("dev"), self._sections.serving.device

        def make() -> None:
            export(
                run,
                data=data,
                out=out,
                precisions=graphs,
                device=device,
                overwrite=True,
                progress=self._progress,
            )

        inputs = [content_hash(run), self._inputs.hashes["dev"], graphs, device, library_versions()]
        self._work.stage("export", make, inputs=inputs, output=out)
        return out

    def _parity(self, run: Path, bundle: Path) -> dict[str, Parity]:
        """The export's own gate ran on dev. This is the saved bundle, on text that is new to it."""
        data, device = self._inputs.copy_of("held_out"), self._sections.serving.device

        def make() -> dict[str, Any]:
            results = parity(run, bundle, data=data, device=device, progress=self._progress)
            return {precision: result.model_dump() for precision, result in results.items()}

        inputs = [content_hash(bundle), self._inputs.hashes["held_out"], device, library_versions()]
        stored = self._work.stage("parity", make, inputs=inputs)
        return {precision: Parity.model_validate(result) for precision, result in stored.items()}
