"""The two HTML pages. Each has a policy under which a browser fetches nothing from elsewhere."""

from pathlib import Path

from fastapi import FastAPI
from starlette.responses import HTMLResponse, RedirectResponse, Response

from surespan.io.pages import page_and_policy

_POLICY = "Content-Security-Policy"


def pages_app() -> FastAPI:
    """Make the application for the service's GET routes, with the HTML pages in it."""
    app = FastAPI(openapi_url=None)

    @app.get("/ui", response_class=HTMLResponse, summary="The demo page")
    async def ui() -> Response:
        page, policy = page_and_policy(Path(__file__).with_name("ui.html"))
        return HTMLResponse(page, headers={_POLICY: policy})

    @app.get("/ui/", include_in_schema=False)
    async def ui_with_a_slash() -> Response:
        # Relative, so that a proxy's path prefix is kept.
        return RedirectResponse("../ui")

    @app.get("/", include_in_schema=False)
    async def swagger_ui() -> Response:
        # BentoML's page for its copy of Swagger UI hides our name, and loads Google Tag Manager.
        page, policy = page_and_policy(Path(__file__).with_name("docs.html"))
        policy = policy.replace("script-src", "script-src 'self'")
        return HTMLResponse(page, headers={_POLICY: f"{policy}; style-src 'self' 'unsafe-inline'"})

    return app
