"""Metrics are fractions in code and JSON, and points out of 100 for people."""


def points(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.2f}"
