"""The built-in detectors, with a module for each family. `rules/builtin.py` gives each its label.

A detector yields the start and end of each match in a text. A regular expression proposes, and a
library validates. Each repeat is bounded, or can start at one place only, so that the time is
linear in the text.
"""
