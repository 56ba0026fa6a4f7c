"""A batch sampler that keeps padding low and ranks in step."""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import torch.distributed as dist
from torch.utils.data import ConcatDataset, Dataset, Sampler, Subset

from tabcollate.errors import CollateError, CollateTypeError, quote
from tabcollate.kernels.contract import Array
from tabcollate.loading import planning
from tabcollate.loading.dataset import TableDataset
from tabcollate.loading.lengths import check_readable, lengths_of
from tabcollate.loading.planning import Budget, check_count

_STATE_FORMAT = 1


class LengthBatchSampler(Sampler[list[int]]):
    """Batches of rows of like length, for `DataLoader(dataset, batch_sampler=...)`.

    Each row comes once per epoch, and every rank takes the same number of steps in every epoch.

    Args:
        dataset: A `TableDataset`, or a `Subset` or `ConcatDataset` of such.
        column: Has lists, their text, or integers that are the lengths.
        max_tokens: The most that a batch's rows times its longest may be. A longer row goes alone.
        batch_size: The most rows of a batch. Give this, `max_tokens` or both.
        max_length: Longer rows count as this long. Give it if the collator cuts them.
        shuffle: Whether epochs differ. Otherwise the longest rows come first.
        seed: With the epoch, it decides the batches. It must be the same on all ranks.
        rank: This process's number. By default torch.distributed's, or 0 without that.
        world_size: The number of ranks. By default torch.distributed's, or 1 without that.

    Examples:
        >>> dataset = TableDataset({"x": [[1], [1, 2, 3], [4], [4, 5, 6]]})
        >>> list(LengthBatchSampler(dataset, "x", max_tokens=6, shuffle=False))
        [[1, 3], [0, 2]]
    """

    def __init__(
        self,
        dataset: Dataset[Any],
        column: Hashable,
        *,
        max_tokens: int | None = None,
        batch_size: int | None = None,
        max_length: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        budget = Budget(max_tokens, batch_size)
        self._seed, self._shuffle = check_count("seed", seed, 0), bool(shuffle)
        self._rank, self._world_size = _place_among_ranks(rank, world_size)
        lengths = _lengths(dataset, column)
        check_readable(lengths, column)
        if max_length is not None:
            lengths = np.minimum(lengths, min(check_count("max_length", max_length), 2**62))
        # Epochs differ only in which rows of a band stand where, so all have the same bounds.
        if shuffle:
            self._keys, longest = planning.banded(lengths)
            longest = np.repeat(longest, np.bincount(self._keys, minlength=len(longest)))
        else:
            self._keys, longest = -lengths, np.sort(lengths)[::-1]
        self._bounds = planning.in_multiples(budget.bounds(longest), self._world_size)
        self._epoch = self._step = self._first_step = 0

    def __len__(self) -> int:
        """The steps of a whole epoch on one rank."""
        return (len(self._bounds) - 1) // self._world_size

    def __iter__(self) -> Iterator[list[int]]:
        if self._shuffle:
            random = planning.random_state(self._seed, self._epoch)
            rows = random.permutation(len(self._keys))
            rows = rows[np.argsort(self._keys[rows], kind="stable")]
            batches = random.permutation(len(self._bounds) - 1)
        else:
            rows, batches = np.argsort(self._keys, kind="stable"), np.arange(len(self._bounds) - 1)
        first, self._first_step = self._first_step, 0
        for step, batch in enumerate(batches[self._rank :: self._world_size][first:], first + 1):
            self._step = step
            yield rows[self._bounds[batch] : self._bounds[batch + 1]].tolist()

    def set_epoch(self, epoch: int) -> None:
        """Call it before each epoch. A state that was loaded for this epoch still holds."""
        if check_count("epoch", epoch, 0) != self._epoch:
            self._epoch, self._first_step = int(epoch), 0
        self._step = self._first_step

    def state_dict(self) -> dict[str, int]:
        """Where the epoch stands, as JSON data that is the same on all ranks.

        `step` counts the batches handed out. A `DataLoader` with workers takes some ahead of time,
        so then replace it with the number of steps that were trained in this epoch.
        """
        return {
            "format": _STATE_FORMAT,
            "epoch": self._epoch,
            "step": self._step,
            "plan": self._checksum(),
        }

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """The next iteration gives the rest of the state's epoch."""
        if not isinstance(state, Mapping) or state.get("format") != _STATE_FORMAT:
            raise CollateError(
                f"expected a state of format {_STATE_FORMAT} but found {quote(state)}. "
                "Pass what state_dict() gave, or upgrade tabcollate."
            )
        if state.get("plan") != self._checksum():
            raise CollateError(
                "the state is of other rows, options or number of ranks, so resuming would repeat "
                "and miss rows. Restore those, or start an epoch afresh with set_epoch()."
            )
        epoch, step = (check_count(name, state.get(name), 0) for name in ("epoch", "step"))
        if step > len(self):
            raise CollateError(f"step is {step}, but an epoch has {len(self)}. Count within it.")
        self._epoch, self._step, self._first_step = epoch, step, step

    def _checksum(self) -> int:
        checksum = zlib.crc32(repr((self._seed, self._shuffle, self._world_size)).encode())
        return zlib.crc32(self._bounds.data, zlib.crc32(self._keys.data, checksum))


def _place_among_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    is_running = dist.is_available() and dist.is_initialized()
    if world_size is None:
        world_size = dist.get_world_size() if is_running else 1
    if check_count("world_size", world_size) > 1 and rank is None:
        if not is_running:
            raise CollateError("torch.distributed is not running, so give rank with world_size.")
        rank = dist.get_rank()
    rank = check_count("rank", 0 if rank is None else rank, 0)
    if rank >= world_size:
        raise CollateError(f"rank is {rank}, so give a world_size above it, not {world_size}.")
    return rank, int(world_size)


def _lengths(dataset: Dataset[Any], column: Hashable) -> Array:
    """A bad cell is no error yet, since the dataset may leave its row out."""
    if isinstance(dataset, Subset):
        rows = np.asarray(dataset.indices, np.int64)
        return _lengths(dataset.dataset, column)[rows]
    if isinstance(dataset, ConcatDataset):
        return np.concatenate([_lengths(each, column) for each in dataset.datasets])
    if not isinstance(dataset, TableDataset):
        raise CollateTypeError(
            f"expected a TableDataset but found a {type(dataset).__name__}. Wrap the data in one."
        )
    store = dataset._store
    lengths = lengths_of(store.columns, column)
    return lengths if store.indices is None else lengths[store.indices]
