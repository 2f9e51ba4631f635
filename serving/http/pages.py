"""The two pages. Each has a policy under which a browser fetches nothing from elsewhere."""

from pathlib import Path

from starlette.responses import HTMLResponse

from surespan.io.pages import page_and_policy

_POLICY = "Content-Security-Policy"


def demo_page() -> HTMLResponse:
    page, policy = page_and_policy(Path(__file__).with_name("ui.html"))
    return HTMLResponse(page, headers={_POLICY: policy})


def docs_page() -> HTMLResponse:
    """BentoML's copy of Swagger UI. Its own page hides our name, and loads Google Tag Manager."""
    page, policy = page_and_policy(Path(__file__).with_name("docs.html"))
    policy = policy.replace("script-src", "script-src 'self'")
    return HTMLResponse(page, headers={_POLICY: f"{policy}; style-src 'self' 'unsafe-inline'"})
