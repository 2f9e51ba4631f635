"""The few batch shapes that a GPU is given. Each new shape costs it kernel choices and memory."""

from collections.abc import Iterator


def padded_shape(rows: int, length: int, *, window: int) -> tuple[int, int]:
    """The smallest usual shape that holds the batch, with no row longer than the window."""
    return _rounded_up(rows, 1), max(length, min(_rounded_up(length, 16), window))


def usual_shapes(*, window: int, budget: int) -> Iterator[tuple[int, int]]:
    """Every shape of a batch within the budget, largest first, so that memory is claimed once."""
    lengths = {padded_shape(1, length, window=window)[1] for length in range(1, window + 1)}
    for length in sorted(lengths, reverse=True):
        rows = most_rows(length, window=window, budget=budget)
        while rows:
            yield rows, length
            rows //= 2


def most_rows(length: int, *, window: int, budget: int) -> int:
    """How many rows of this length stay within the budget after padding; at least one."""
    fitting = max(1, budget // padded_shape(1, length, window=window)[1])
    return 1 << (fitting.bit_length() - 1)


def _rounded_up(size: int, least: int) -> int:
    return max(least, 1 << (size - 1).bit_length())
