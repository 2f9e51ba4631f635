"""Our own HTML pages, each with a policy under which a browser runs and fetches nothing else."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path


@cache
def page_and_policy(path: Path) -> tuple[str, str]:
    """Return a page, and the Content-Security-Policy that allows its own script and style alone."""
    page = path.read_text(encoding="utf-8")
    rules = ["default-src 'none'", "connect-src 'self'", "img-src data:", "base-uri 'none'"]
    for tag, content in re.findall(r"<(script|style)>(.*?)</\1>", page, re.DOTALL):
        digest = base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()
        rules.append(f"{tag}-src 'sha256-{digest}'")
    return page, "; ".join(rules)
