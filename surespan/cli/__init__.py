"""The command line. Exit 0 is success, 1 a failed gate or incomplete output, and 2 bad input."""

import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from surespan.cli.repeats import StrictCommand
from surespan.errors import GateError, InputError
from surespan.version import __version__

# In the order of `--help`. Each is a module of this package, with a function of the same name.
COMMANDS = (
    "extract",
    "serve",
    "build",
    "predict",
    "redact",
    "check",
    "review",
    "calibrate",
    "evaluate",
    "train",
    "distill",
    "export",
    "parity",
    "bench",
    "inspect",
    "audit",
    "convert",
    "augment",
    "tune",
    "compare",
    "retrain",
    "rollback",
    "push",
    "doctor",
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its code.

    Args:
        arguments: What follows `surespan`. None takes them from `sys.argv`.
    """
    if arguments is None:
        arguments = sys.argv[1:]
    _set_up_process()
    try:
        app = make_app(_commands_needed(arguments))
        app(args=arguments, prog_name="surespan")
    except GateError as error:
        _fail(str(error), 1)
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error}. Check the path, its permissions and the free space.", 2)


def make_app(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    """Build the Typer application.

    Args:
        commands: The names of the commands to import and add.
    """
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        # Rich would read a user's [brackets] as markup, and print their text in tracebacks.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(_root)
    for name in commands:
        function = getattr(import_module(f"{__name__}.{name}"), name)
        # Without `short_help`, the list of commands cuts each summary at one line.
        summary = (function.__doc__ or "").partition("\n")[0]
        app.command(name, cls=StrictCommand, short_help=summary)(function)
    return app


def _commands_needed(arguments: Sequence[str]) -> Sequence[str]:
    """Choose the commands to import. All of them take a second, and only the help needs that."""
    if arguments and arguments[0] in COMMANDS:
        return [arguments[0]]
    if arguments and arguments[0] == "--version":
        return []
    return COMMANDS


def _set_up_process() -> None:
    """Prepare the environment, standard output, the log and the signals."""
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


def _fail(message: str, code: int) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(code)
