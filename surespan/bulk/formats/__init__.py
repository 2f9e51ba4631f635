"""Reading and writing each format, a row at a time."""
