"""Which rows make up each update, and each process's part of it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset

from surespan.heads.base import IGNORED
from surespan.training.rows import Batch, TrainingRow, collate

# Rows are sorted by length within groups of this many updates, which leaves little padding.
_UPDATES_PER_GROUP = 50


def plan_updates(lengths: Sequence[int], size: int, *, seed: int, epoch: int) -> list[list[int]]:
    """Plan one pass over some rows: each row once, with rows of like length together.

    Args:
        lengths: Each row's number of pieces.
        size: The most rows in an update.
        seed, epoch: Together they decide the order.

    Returns:
        The row numbers of each update.
    """
    rng = np.random.default_rng([seed, epoch])
    order = rng.permutation(len(lengths)).tolist()
    group_size = _UPDATES_PER_GROUP * size
    updates = []
    for start in range(0, len(order), group_size):
        group = sorted(order[start : start + group_size], key=lengths.__getitem__)
        for first in range(0, len(group), size):
            updates.append(group[first : first + size])
    return [updates[index] for index in rng.permutation(len(updates))]


def rows_of_pass(weights: NDArray[np.float64], *, seed: int, epoch: int) -> NDArray[np.intp]:
    """List each row as many times as its weight. Each pass draws anew which fractions round up."""
    order = np.random.default_rng([seed, epoch, 1]).permutation(len(weights))
    reached = weights[order].cumsum()
    # Not the running sum's end, whose rounding would make the length depend on the order.
    reached[-1] = weights.sum()
    counts = np.diff(np.ceil(reached), prepend=0).clip(min=0).astype(np.intp)
    return np.sort(order.repeat(counts))[: math.ceil(weights.sum())]


class EpochBatches(Dataset[Batch]):
    """One process's batches in the current epoch, in order.

    The updates are the same however many processes and batches each is cut into.

    Args:
        rows: All the training rows.
        batch_size: The rows in one update, over all processes.
        seed: Decides the order of the rows.
        steps_per_epoch: The updates in an epoch, which is then a stretch of pass after pass over
            the rows. By default an epoch is one pass.
        tag_labels: For a tagger, the label of each output.
        accumulation: This process's number of batches in an update.
        processes, rank: The number of processes, and which of them this is.
    """

    def __init__(
        self,
        rows: Sequence[TrainingRow],
        *,
        batch_size: int,
        seed: int,
        steps_per_epoch: int | None = None,
        tag_labels: Sequence[str] = (),
        accumulation: int = 1,
        processes: int = 1,
        rank: int = 0,
    ) -> None:
        self._rows = rows
        self._batch_size = batch_size
        self._seed = seed
        self._accumulation = accumulation
        self._processes = processes
        self._rank = rank
        self._tag_labels = tag_labels
        self._weights = np.array([row.weight for row in rows], dtype=np.float64)
        self._steps_per_pass = math.ceil(math.ceil(self._weights.sum()) / batch_size)
        self.steps_per_epoch = steps_per_epoch or self._steps_per_pass
        self._updates: list[list[int]] = []

    def plan_epoch(self, epoch: int) -> None:
        """Make this the current epoch. The first is 0."""
        pass_number, first = divmod(epoch * self.steps_per_epoch, self._steps_per_pass)
        end = first + self.steps_per_epoch
        planned: list[list[int]] = []
        while len(planned) < end:
            planned += self._plan_pass(pass_number)
            pass_number += 1
        self._updates = planned[first:end]

    def _plan_pass(self, number: int) -> list[list[int]]:
        seen = rows_of_pass(self._weights, seed=self._seed, epoch=number)
        lengths = [len(self._rows[row].pieces) for row in seen]
        updates = plan_updates(lengths, self._batch_size, seed=self._seed, epoch=number)
        return [seen[update].tolist() for update in updates]

    def __len__(self) -> int:
        return self.steps_per_epoch * self._accumulation

    def __getitem__(self, index: int) -> Batch:
        """Return a batch from `collate`, with the divisor of its summed loss as `words`."""
        step, place = divmod(index, self._accumulation)
        update = [self._rows[number] for number in self._updates[step]]
        parts = self._accumulation * self._processes
        rows = update[place * self._processes + self._rank :: parts]
        if not rows:
            # Every process must take every step, even one that has no row left for it.
            no_gold = np.full_like(update[0].gold, IGNORED)
            rows = [replace(update[0], gold=no_gold, pairs=[], taught=None)]
        batch = collate(rows, self._tag_labels)
        # Trainer averages the parts' losses, which then give the mean over the update's words.
        words = max(sum(row.labelled_words for row in update), 1)
        batch["words"] = torch.tensor(words / parts)
        return batch
