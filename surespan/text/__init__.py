"""Text to sentences, words, pieces and windows.

Artifacts name their sentence rule and word rule with a version. What a stored calibration means
depends on them, so a change in how text is cut is a new version beside the old one.
"""
