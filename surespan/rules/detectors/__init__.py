"""The built-in detectors, with a module for each family. `rules/builtin.py` gives each its label.

A detector yields the start and end of each match in a text, which `text/reading.py` has decoded.
A shape or a cue word proposes, and a check decides. Each repeat is bounded, or can start at one
place only, so that the time is linear in the text.
"""
