"""Which paths the service has, as read from its API methods and its mounted pages."""

from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute

# A kubelet or a load balancer asks these from outside. They tell no more than the open port does.
PROBES = ("/livez", "/readyz", "/healthz")
# Besides the API methods, these need the key.
ABOUT_THE_MODEL = ("/model", "/models")
# The rest of what BentoML serves by itself. Its clients read the schema, and docs.html the files.
_FROM_BENTOML = (
    "/metrics",
    "/schema.json",
    "/static_content/swagger-ui.css",
    "/static_content/swagger-ui-bundle.js",
)


class Routes:
    """The paths of a service. Every other path is unknown.

    Args:
        service: The class that `bentoml.service` has decorated.
        pages: The application with its GET routes.
    """

    def __init__(self, service: Any, pages: FastAPI) -> None:
        self.service_name: str = service.name
        self.apis: dict[str, Any] = {api.route: api for api in service.apis.values()}
        self.pages: list[APIRoute] = []
        # The HTTP methods of each path.
        self.methods: dict[str, tuple[str, ...]] = dict.fromkeys(self.apis, ("POST",))
        for path in PROBES + _FROM_BENTOML:
            self.methods[path] = ("GET", "HEAD")
        for page in pages.routes:
            assert isinstance(page, APIRoute)
            self.pages.append(page)
            self.methods[page.path] = ("GET", "HEAD")
