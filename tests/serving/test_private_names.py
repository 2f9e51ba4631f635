"""BentoML is used through its public names, so that a range of its releases can be allowed."""

import re

from tests.support import ROOT


def test_the_only_private_name_is_the_switch_for_usage_reports():
    private = re.compile(r"\b(?:bentoml\._|_bentoml_).*")
    found = []
    for folder in ("surespan", "training", "export", "eval", "serving"):
        for path in (ROOT / folder).rglob("*.py"):
            found += private.findall(path.read_text(encoding="utf-8"))
    assert found == ["bentoml._internal.utils.analytics.usage_stats import do_not_track"]
