"""The interface of the installed code as facts, one to a line. A release may only add facts.

Each part starts its facts with its own name, and runs in a copy of the fixtures.
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import os
import pkgutil
import sys
from pathlib import Path
from typing import get_args, get_origin, get_type_hints
from unittest import mock

import httpx
import typer.main
from prometheus_client.parser import text_string_to_metric_families

import surespan
from surespan import cli, pipelines
from surespan.eval.bench.server import local_server

# What the manual names outside any `__all__`, and what the pipelines take as arguments.
NAMED = [
    "surespan.corpus.audit.audit",
    "surespan.pipelines.predict.Summary",
    "surespan.training.config.AugmentConfig",
    "surespan.training.config.TrainConfig",
    "surespan.training.config.read_config",
    "surespan.training.tuning.search.Search",
]
SETTINGS = {
    "SURESPAN_MODEL": "refitted",
    "SURESPAN_API_KEY": "key",
    "SURESPAN_PRECISION": "fp16",
    "SURESPAN_MAX_BODY_BYTES": "9001",
    "SURESPAN_MAX_TEXTS": "11",
    "SURESPAN_MAX_REQUEST_CHARACTERS": "902",
    "SURESPAN_MAX_TEXT_CHARACTERS": "93",
    "SURESPAN_MAX_OPEN_REQUESTS": "14",
    "SURESPAN_DEADLINE_SECONDS": "95",
}
# Mappings whose keys come from the data or the machine, and not from the code.
_OPEN_KEYS = {"libraries", "descriptions", "label_biases", "by_label", "thresholds", "values"}


def python(with_aliases=False):
    """Importable names, with their arguments, methods and fields.

    A function that a pipeline only imports is not promised, but may stand for one that has moved.
    """
    names = list(NAMED)
    packages = [m.name for m in pkgutil.walk_packages(surespan.__path__, "surespan.") if m.ispkg]
    for package in ["surespan", *packages]:
        exported = getattr(importlib.import_module(package), "__all__", ())
        names += [f"{package}.{name}" for name in exported]
    for found in pkgutil.iter_modules(pipelines.__path__, "surespan.pipelines."):
        module = importlib.import_module(found.name)
        functions = inspect.getmembers(module, inspect.isfunction)
        names += [
            f"{found.name}.{name}"
            for name, function in functions
            if name[0] != "_" and (function.__module__ == found.name or with_aliases)
        ]
    facts = set()
    for name in names:
        module, _, attribute = name.rpartition(".")
        with contextlib.suppress(AttributeError, ImportError):
            facts.update(_described(name, getattr(importlib.import_module(module), attribute)))
    return {f"python {fact}" for fact in facts}


def _described(name, thing):
    yield name
    if get_origin(thing):
        yield from (f"{name} may be {value}" for value in get_args(thing))
    elif inspect.isclass(thing) and thing.__module__.startswith("surespan"):
        if issubclass(thing, Exception):
            yield from (f"{name} is a {base.__name__}" for base in thing.__mro__[1:])
            return
        yield from _arguments(name, thing)
        for base in thing.__mro__:
            members = vars(base) if base.__module__.startswith("surespan") else ()
            for member in members:
                if not member.startswith(("_", "model_config")) and hasattr(thing, member):
                    yield from _described(f"{name}.{member}", getattr(thing, member))
    elif inspect.isroutine(thing):
        yield from _arguments(name, thing)


def _arguments(name, function):
    parameters = inspect.signature(function).parameters.values()
    required = []
    for index, parameter in enumerate(parameters):
        yield f"{name} takes {parameter.name}"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes {parameter.name} at {index}"
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if parameter.default is parameter.empty and not is_variadic:
            required.append(parameter.name)
    yield f"{name} requires ({', '.join(required)})"


def results():
    """The attributes of what the pipelines return."""
    from surespan.pipelines import augment, calibrate, evaluate, parity, predict, tune
    from surespan.pipelines.inspect import inspect as inspect_corpora
    from surespan.training.config import AugmentConfig

    data, out = {"data": "dev.jsonl"}, "scratch.jsonl"
    returned = {
        "Extractor.load": surespan.Extractor.load("refitted"),
        "augment": augment.augment("dev.jsonl", AugmentConfig(augment="mr"), out=out),
        "calibrate": calibrate.calibrate("refitted", **data, method="none", out="scratch"),
        "apply_preset": calibrate.apply_preset("refitted", preset="preset.json", out="scratch"),
        "evaluate": evaluate.evaluate("refitted", **data),
        "inspect": inspect_corpora(["dev.jsonl"]),
        "parity": parity.parity("tagger-run", "tagger-bundle", **data)["fp32"],
        "predict": predict.predict("refitted", "dev.jsonl", out="found.out"),
        "tune": tune.tune(*tune.read_search(Path("search.yaml"), {})),
    }
    facts = set()
    for name, result in returned.items():
        fields = dataclasses.fields(result) if dataclasses.is_dataclass(result) else ()
        members = {*vars(result), *vars(type(result)), *(field.name for field in fields)}
        facts |= {f"results {name}().{member}" for member in members if member[0] != "_"}
    return facts


def flags():
    """Each command's arguments and flags, their choices and variables, and which are required."""
    facts = set()
    root = typer.main.get_command(cli.app)
    for name, command in {"surespan": root, **root.commands}.items():
        hints = get_type_hints(command.callback)
        for index, parameter in enumerate(command.params):
            spellings = [*parameter.opts, *parameter.secondary_opts]
            if parameter.param_type_name == "argument":
                spellings = [f"argument {index}"]
            for flag in (f"flags {name} {spelling}" for spelling in spellings):
                facts.add(flag)
                facts |= {f"{flag} {choice}" for choice in _choices(hints[parameter.name])}
                if parameter.envvar:
                    facts.add(f"{flag} from {parameter.envvar}")
                if not parameter.required:
                    facts.add(f"{flag} is optional")
    return facts


def _choices(hint):
    return [hint] if isinstance(hint, str) else [c for arg in get_args(hint) for c in _choices(arg)]


def recipes():
    """The keys of retraining recipes and the options of corpora, as their errors list them."""
    facts = set()
    for kind, command in {
        "corpus": "inspect dev.jsonl::unknown=1",
        "training": "train --config tagger.yaml --set unknown=1",
        "study": "compare study.yaml --set unknown=1",
    }.items():
        listed = _run(command, code=2)[1].rpartition(" are ")[2]
        facts |= {f"recipes {kind} {key.strip()}" for key in listed.strip(".\n").split(",")}
    from surespan.pipelines.retrain import read_pipeline

    sections = read_pipeline(Path("nightly.yaml")).sections.model_dump()
    return facts | {f"recipes retraining {key}" for key in _keys(sections)}


def printed():
    """The keys of each command's `--json`, and of the rows that `predict` writes."""
    Path("rows.jsonl").write_text('{"text": "the A now"}\n{"text"\n')
    _run("predict refitted rows.jsonl --out rows.out --threshold 0 --review tasks.json", code=1)
    outputs = {
        "predict": [json.loads(line) for line in Path("rows.out").read_text().splitlines()],
        "predict --review": json.loads(Path("tasks.json").read_text()),
    }
    for command in [
        "inspect dev.jsonl dev.jsonl",
        "augment dev.jsonl --method mr --out more.jsonl",
        "evaluate refitted --data test.jsonl --by genre",
        "parity tagger-run tagger-bundle --data dev.jsonl",
        "bench tagger-bundle --data dev.jsonl --no-peers --sample 4 --rounds 1 --device cpu",
        "tune search.yaml",
        "compare study.yaml",
        "retrain nightly.yaml",
        "rollback released",
    ]:
        outputs[command.split()[0]] = json.loads(_run(f"{command} --json")[0])
    return {f"printed {name} {key}" for name, value in outputs.items() for key in _keys(value)}


def http():
    """Routes, the keys of their replies, the settings' effects, and the metrics."""
    facts = set()
    command = [sys.executable, "-m", "surespan", "serve"]
    with (
        local_server(command, environment=SETTINGS) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client,
    ):
        facts.add(f"without the key {client.get('/model').status_code}")
        client.headers["authorization"] = "Bearer key"
        filters = {"threshold": 0, "labels": ["PER"], "offsets": "utf16"}
        for name, path, body in [
            ("right", "/extract", {"texts": ["the A now", "a" * 94], **filters}),
            ("wrong", "/extract", {"text": "A"}),
            ("large", "/extract", {"texts": ["A"] * 12}),
            ("right", "/hf", {"inputs": "the A now"}),
            ("right", "/model", None),
            ("wrong", "/extract", None),
            ("wrong", "/nowhere", None),
        ]:
            reply = client.post(path, json=body) if body else client.get(path)
            request = f"{name} {reply.request.method} {path} {reply.status_code}"
            facts |= {f"{request} {key}" for key in _keys(reply.json())}
            if reply.is_error:
                facts.add(f"{request} is {reply.json()['error']['code']}")
        for path in ("/", "/ui", "/readyz", "/livez"):
            facts.add(f"GET {path} {client.get(path).status_code}")
        model = client.get("/model").json()
        facts |= {f"set {name}={value}" for name, value in model["limits"].items()}
        facts |= {f"set model={model['model']}", f"set precision={model['precision']}"}
        facts |= set(_documented(client.get("/docs.json").json()))
        for family in text_string_to_metric_families(client.get("/metrics").text):
            for sample in family.samples if family.name.startswith("surespan") else ():
                metric = f"metric {family.type} {sample.name}"
                facts |= {metric, *(f"{metric} by {label}" for label in sample.labels)}
                if "stage" in sample.labels:
                    facts.add(f"{metric} of {sample.labels['stage']}")
    for name in ("SURESPAN_DEVICE", "SURESPAN_THREADS"):
        with mock.patch.dict(os.environ, {name: "nonsense"}):
            wanted = "serve refitted" if "DEVICE" in name else "evaluate refitted --data dev.jsonl"
            if "nonsense" in _run(wanted, code=2)[1]:
                facts.add(f"reads {name}")
    return {f"http {fact}" for fact in facts}


def _documented(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            for status in operation["responses"]:
                yield f"documents {operation['operationId']} {method} {path} {status}"
    for name, schema in document["components"]["schemas"].items():
        yield from (f"documents {name}.{field}" for field in schema.get("properties", ()))


def _keys(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in _OPEN_KEYS:
                yield from _keys(item, f"{path}.{key}")


def _run(command, code=0):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            cli.main(command.split())
        except SystemExit as stop:
            found = stop.code
    assert found == code, err.getvalue()
    return out.getvalue(), err.getvalue()


PARTS = [python, results, flags, recipes, printed, http]
