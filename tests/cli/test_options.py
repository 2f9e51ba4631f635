"""What holds for every command: repeated options, the help, and the output's encoding."""

import json
import os
import subprocess
import sys

import pytest
import typer.main

from surespan.cli import make_app
from tests.support import RELEASED, ROOT

MODEL = RELEASED.with_name("v2") / "tagger-bundle"
COMMANDS = typer.main.get_command(make_app()).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_an_option_that_takes_one_value_refuses_a_second(cli, name):
    options = [p for p in COMMANDS[name].params if p.param_type_name == "option" and not p.is_flag]
    for option in options:
        flag = option.opts[0]
        if flag in ("--labels", "--label-map", "--keep", "--set"):
            assert option.multiple
        elif not option.multiple:
            result = cli(name, flag, "1", f"{flag}=2")
            assert (result.code, f"{flag} is given 2 times" in result.err) == (2, True)


def test_repeated_labels_add_up(cli):
    text = "to the A and of D in the G now"
    reply = cli("extract", "--model", MODEL, "--labels=PER", "--labels", "LOC", "--json", text)
    [result] = json.loads(reply.out)["results"]
    assert [entity["label"] for entity in result["entities"]] == ["PER", "LOC"]


def test_the_help_has_each_summary_whole(cli):
    listed = " ".join(cli("--help").out.split())
    for command in COMMANDS.values():
        assert command.help.splitlines()[0] in listed


def test_a_code_page_on_standard_output_loses_no_name(tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text("lists: [{label: PER, terms: [Łukasz]}]", encoding="utf-8")
    command = ["-m", "surespan", "extract", "--model", MODEL, "--rules", rules, "Łukasz"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, *command], env=environment)
    assert printed.decode().split() == ["Łukasz", "PER", "rule"]
