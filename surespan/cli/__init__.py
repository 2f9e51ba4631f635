"""The command line. Exit 0 is success, 1 a failed gate or incomplete output, and 2 bad input."""

import ast
import io
import logging
import os
import signal
import sys
from collections.abc import Collection, Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from surespan.cli.repeats import StrictCommand
from surespan.errors import GateError, InputError
from surespan.version import __version__

# In the order of `--help`. Each module of this package has one command, under its own name.
_COMMANDS = (
    *("extract", "serve", "predict", "redact", "check", "review", "calibrate", "evaluate", "train"),
    *("distill", "export", "parity", "bench", "inspect", "convert", "augment", "tune", "compare"),
    *("retrain", "rollback", "doctor"),
)


def make_app(imported: Collection[str] = _COMMANDS) -> typer.Typer:
    """Any other command is only listed, as importing them all would take most of a second."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        # Rich would read a user's [brackets] as markup, and print their text in tracebacks.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(_root)
    for name in _COMMANDS:
        # Without `short_help`, the list of commands cuts each summary at one line.
        register = app.command(name, cls=StrictCommand, short_help=_summary(name))
        if name in imported:
            register(getattr(import_module(f"{__name__}.{name}"), name))
        else:
            register(lambda: None)
    return app


def __getattr__(name: str) -> typer.Typer:
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return make_app()


def _summary(command: str) -> str:
    """Read the first line of a command's docstring without importing it."""
    module = ast.parse(Path(__file__).with_name(f"{command}.py").read_bytes())
    functions = {own.name: own for own in module.body if isinstance(own, ast.FunctionDef)}
    return str(ast.get_docstring(functions[command])).splitlines()[0]


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Named-entity recognition with confidence scores that can be trusted."""


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")
    # A pipe on Windows has a code page, which cannot hold every name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logger = logging.getLogger("surespan")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # Unwinding removes the drafts that a plain kill would leave beside the output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        arguments = sys.argv[1:] if arguments is None else arguments
        make_app(arguments)(args=arguments, prog_name="surespan")
    except GateError as error:
        _fail(str(error), 1)
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error}. Check the path, its permissions and the free space.", 2)


def _fail(message: str, code: int) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(code)
