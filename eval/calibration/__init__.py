"""Old names, until their importers have moved."""
