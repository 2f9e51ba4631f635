"""The only door to users' files: text, JSON and table rows in, and atomic writes out."""
