"""A command whose options add up when they are repeated, or else are refused."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from surespan.errors import InputError


class StrictCommand(TyperCommand):
    """Refuses a second value for an option that takes one, where Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one and times > 1:
                raise InputError(
                    f"{option.opts[0]} is given {times} times, and takes one value. Give it once."
                )
        return super().parse_args(ctx, args)
