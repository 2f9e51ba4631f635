"""The HTTP side of the service: request and reply bodies, guards, OpenAPI and the pages."""
