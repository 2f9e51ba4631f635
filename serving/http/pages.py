"""The two pages. Each has a policy under which a browser fetches nothing from elsewhere."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = "Content-Security-Policy"


def demo_page() -> HTMLResponse:
    page, policy = _demo()
    return HTMLResponse(page, headers={_POLICY: policy})


def without_outside_assets(page: ASGIApp) -> ASGIApp:
    """Add a policy to BentoML's page of docs, which would otherwise load Google Tag Manager."""
    policy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:"

    async def with_policy(scope: Scope, receive: Receive, send: Send) -> None:
        async def add(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[_POLICY] = policy
            await send(message)

        await page(scope, receive, add)

    return with_policy


@cache
def _demo() -> tuple[str, str]:
    page = Path(__file__).with_name("ui.html").read_text(encoding="utf-8")
    rules = ["default-src 'none'", "connect-src 'self'", "img-src data:", "base-uri 'none'"]
    for tag, content in re.findall(r"<(script|style)>(.*?)</\1>", page, re.DOTALL):
        digest = base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()
        rules.append(f"{tag}-src 'sha256-{digest}'")
    return page, "; ".join(rules)
