"""Tuning a study's methods on the dev set, under its first seed."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from surespan.artifacts.workspace import Workspace, key_of
from surespan.pipelines.compare.inputs import StudyInputs
from surespan.pipelines.compare.plan import Plan
from surespan.pipelines.tune import Tuned, tune
from surespan.training.config import TrainConfig
from surespan.training.tuning.search import with_values


def tune_methods(
    plan: Plan, inputs: StudyInputs, work: Workspace, *, progress: bool
) -> tuple[dict[str, TrainConfig], dict[str, Tuned]]:
    """Run the search of each method that has one.

    Args:
        plan, inputs: The study.
        work: Where searches are stored, and shared with other workers.
        progress: Show progress bars.

    Returns:
        Each method's final recipe, and the result of each search; both by the method's name.
    """
    configs: dict[str, TrainConfig] = {}
    tuned: dict[str, Tuned] = {}

    def run_searches(key: str, methods: Mapping[str, TrainConfig]) -> None:
        for name, config in methods.items():
            search = plan.methods[name].search
            assert search is not None
            tuned[name] = tune(
                with_values(config, {"out": work.folder / f"search-{key}"}),
                search,
                within_budget=True,
                # A run that is kept is calibrated, which a trial is not.
                keep_best=not plan.keep_runs,
                progress=progress,
            )

    # In rounds, since a method that is `like` another starts from that one's tuned values.
    while len(configs) < len(plan.methods):
        ready = _ready_methods(plan, configs)
        tasks = {}
        for key, methods in _group_by_search(plan, inputs, ready).items():
            tasks[key] = partial(run_searches, key, methods)
        work.share(tasks)
        configs.update(ready)
        for name, result in tuned.items():
            configs[name] = result.config

    for name, config in configs.items():
        configs[name] = inputs.with_defaults(config)
    return configs, tuned


def _ready_methods(plan: Plan, finished: Mapping[str, TrainConfig]) -> dict[str, TrainConfig]:
    """Return the recipes of the methods that are not finished, and wait for no other."""
    ready = {}
    for name, method in plan.methods.items():
        is_waiting = method.like is not None and method.like not in finished
        if name not in finished and not is_waiting:
            config = method.config(plan.recipe, finished)
            ready[name] = with_values(config, {"seed": plan.seeds[0]})
    return ready


def _group_by_search(
    plan: Plan, inputs: StudyInputs, configs: Mapping[str, TrainConfig]
) -> dict[str, dict[str, TrainConfig]]:
    """Group the methods that have a search by its key. Those of one key share their trials."""
    groups: dict[str, dict[str, TrainConfig]] = defaultdict(dict)
    for name, config in configs.items():
        search = plan.methods[name].search
        if search is None:
            continue
        config = inputs.with_defaults(config)
        how = search.model_dump(exclude={"trials"})
        key = key_of(inputs.run_key(config), how, search.is_grid(search.spaces(config)))
        groups[key][name] = config
    return groups
