"""What stands around the routes: guards, the OpenAPI document and the pages."""
