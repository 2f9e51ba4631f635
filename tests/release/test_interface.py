"""A program that was written against a release keeps working."""

import pytest

from tests.release import interface
from tests.support import RELEASED

FACTS = (RELEASED / "interface.txt").read_text(encoding="utf-8").splitlines()


@pytest.mark.usefixtures("released", "cli")
@pytest.mark.parametrize("part", interface.PARTS, ids=lambda part: part.__name__)
def test_nothing_that_was_released_is_gone(part):
    promised = {fact for fact in FACTS if fact.startswith(f"{part.__name__} ")}
    assert promised
    offered = part(with_aliases=True) if part is interface.python else part()
    assert sorted(promised - offered) == []
