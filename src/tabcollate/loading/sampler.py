"""A batch sampler that keeps padding low and ranks in step."""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from torch.utils.data import ConcatDataset, Dataset, Sampler, Subset

from tabcollate.errors import CollateError, CollateTypeError, check_count, quote
from tabcollate.kernels.contract import Array
from tabcollate.loading import planning, ranks
from tabcollate.loading.dataset import TableDataset
from tabcollate.loading.lengths import check_readable, lengths_of
from tabcollate.loading.planning import Budget

_STATE_FORMAT = 1


class LengthBatchSampler(Sampler[list[int]]):
    """Batches of rows of like length, for `DataLoader(dataset, batch_sampler=...)`.

    Each row comes once per epoch, and every rank takes the same number of steps in every epoch.
    A finished pass moves on to the next epoch.

    To give the ranks equal steps it halves the batches with the most rows, and repeats no row. A
    pass that is left early does not move on, so a loop that cuts its epochs short calls
    `set_epoch`.

    Args:
        dataset: A `TableDataset`, or a `Subset` or `ConcatDataset` of such.
        column: Has lists, their text, or integers that are the lengths.
        max_tokens: The most that a batch's rows times its longest may be. A longer row goes alone.
        batch_size: The most rows of a batch. Give this, `max_tokens` or both.
        max_length: Longer rows count as this long. Give it if the collator cuts them.
        shuffle: Whether epochs differ. Otherwise the longest rows come first.
        seed: With the epoch, it decides the batches. It must be the same on all ranks.
        rank: This process's number. By default torch.distributed's, or 0 without that.
            `"all"` gives every rank's batches in turn, for accelerate to deal out.
        world_size: The number of ranks. By default torch.distributed's, or 1 without that.

    Examples:
        >>> dataset = TableDataset({"x": [[1], [1, 2, 3], [4], [4, 5, 6]]})
        >>> list(LengthBatchSampler(dataset, "x", max_tokens=6, shuffle=False))
        [[1, 3], [0, 2]]
    """

    # Defaults on the class, so that a pickle may lack any of them.
    _plan: int | None = None  # a checksum of all that decides the batches
    # Where the sampler stands.
    _epoch = 0
    _step = 0  # steps handed out
    _is_over = False  # all of them were, so the next pass is of the next epoch
    _moves_on = False  # a state with no steps left is to resume in the next epoch
    # What the next pass was told.
    _first_step: int | None = 0  # None after a state that lacks it
    _is_loaded = False
    _asked_epoch: int | None = None
    # What is known of the loop.
    _awaits_group = False
    _is_drawn_ahead = False
    _epochs_before_accelerate = 0  # which counts from 0 again after a restart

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
        rank: ranks.Rank | None = None,
        world_size: int | None = None,
    ) -> None:
        budget = Budget(max_tokens, batch_size)
        self._seed, self._shuffle = check_count("seed", seed, 0), bool(shuffle)
        self._rank, self._world_size = ranks.place_among_ranks(rank, world_size)
        self._awaits_group = world_size is None and rank != 0 and not ranks.has_group()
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

    def __len__(self) -> int:
        """The batches of a whole epoch: one rank's, or with `rank="all"` those of all."""
        return self._steps() * self._batches_per_step()

    def __iter__(self) -> Iterator[list[int]]:
        return _Pass(self)

    @property
    def sampler(self) -> LengthBatchSampler:
        """Itself, since Lightning and accelerate call `batch_sampler.sampler.set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next pass's epoch. A state loaded for this epoch or a later one holds."""
        epoch, prepared = check_count("epoch", epoch, 0), ranks.prepared_loader(self)
        if prepared and prepared.epoch == epoch:
            return  # accelerate's own call. The pass reads that count when it starts.
        self._asked_epoch = epoch
        if self._is_loaded and epoch < self._epoch:
            return  # The loop counts from 0 again after a restart.
        if epoch != self._epoch:
            self._go_to(epoch)
        self._step, self._is_over, self._moves_on = self._first_step or 0, False, True

    def state_dict(self) -> dict[str, Any]:
        """Where the epoch stands, as JSON data that is the same on all ranks.

        `step` is None where batches are drawn before they are trained, as by a `DataLoader` with
        workers and by accelerate. Replace it with the steps that were trained in this epoch.
        """
        is_unsure = self._is_drawn_ahead and self._step != self._first_step
        return self._state(self._epoch, None if is_unsure else self._step)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass gives the rest of the state's epoch, or after its end the next epoch.

        A state from other lengths, options or another number of ranks is refused.
        """
        if not isinstance(state, Mapping) or state.get("format") != _STATE_FORMAT:
            raise CollateError(
                f"expected a state of format {_STATE_FORMAT} but found {quote(state)}. "
                "Pass what state_dict() gave, or upgrade tabcollate."
            )
        steps = self._steps()
        if state.get("plan") != self._checksum():
            raise CollateError(
                "the state is of other rows, options or number of ranks, so resuming would repeat "
                "and miss rows. Restore those, or start an epoch afresh with set_epoch()."
            )
        epoch, step = check_count("epoch", state.get("epoch"), 0), state.get("step")
        # A missing step is refused by the pass, since StatefulDataLoader supplies it after this.
        step = None if step is None else check_count("step", step, 0)
        if step is not None and step > steps:
            raise CollateError(f"step is {step}, but an epoch has {steps}. Count within it.")
        self._epoch, self._step, self._first_step, self._is_loaded = epoch, step or 0, step, True
        self._moves_on = bool(state.get("moves_on"))
        self._is_over = self._moves_on and step == steps
        self._is_drawn_ahead |= step is None
        # StatefulDataLoader loads the state only after the loop has called set_epoch.
        if step == steps and self._asked_epoch is not None:
            self.set_epoch(self._asked_epoch)

    def _go_to(self, epoch: int) -> None:
        self._epoch, self._first_step, self._is_loaded = epoch, 0, False

    def _upcoming(self) -> tuple[int, int | None]:
        return (self._epoch + 1, 0) if self._is_over else (self._epoch, self._first_step)

    def _start_pass(self) -> tuple[int, int]:
        """Its epoch and first step."""
        steps, (epoch, step) = self._steps(), self._upcoming()
        if step is None:
            raise CollateError(
                "the state does not say how many steps were trained, since its loader drew batches "
                'ahead. Load {**state, "step": steps_trained_in_that_epoch}, use torchdata\'s '
                f"StatefulDataLoader, or go on with the next epoch by set_epoch({epoch + 1})."
            )
        is_told = self._is_loaded or self._asked_epoch is not None
        if prepared := ranks.prepared_loader(self):
            self._check_dealt_out(prepared.processes)
            self._is_drawn_ahead = True
            if is_told:  # accelerate does not count an empty pass
                self._epochs_before_accelerate = epoch - prepared.epoch + (step == steps)
            else:
                epoch = max(prepared.epoch + self._epochs_before_accelerate, 0)
        if epoch != self._epoch:
            self._go_to(epoch)
        self._moves_on &= is_told
        self._asked_epoch = None
        self._reach(step, steps)
        return epoch, step

    def _reach(self, step: int, steps: int) -> None:
        self._step, self._is_over = step, step == steps
        if self._is_over:
            self._first_step, self._is_loaded = 0, False

    def _check_dealt_out(self, processes: int) -> None:
        if processes > 1 and (self._rank, self._world_size) != ("all", processes):
            raise CollateError(
                f"accelerate deals this loader's batches out to {processes} processes, so rows "
                f'would be lost or repeated. Give rank="all" and world_size={processes}, or leave '
                "the loader out of accelerator.prepare()."
            )

    def _batches(self, epoch: int, first_step: int) -> Iterator[list[int]]:
        if self._shuffle:
            random = planning.random_state(self._seed, epoch)
            rows = random.permutation(len(self._keys))
            rows = rows[np.argsort(self._keys[rows], kind="stable")]
            batches = random.permutation(len(self._bounds) - 1)
        else:
            rows, batches = np.argsort(self._keys, kind="stable"), np.arange(len(self._bounds) - 1)
        steps = batches.reshape(-1, self._world_size)[first_step:]
        for batch in steps.ravel() if self._rank == "all" else steps[:, self._rank]:
            yield rows[self._bounds[batch] : self._bounds[batch + 1]].tolist()

    def _join_group(self) -> None:
        """Lightning starts the process group after the loader was made."""
        if self._awaits_group and ranks.has_group():
            rank, world_size = ranks.place_among_ranks("all" if self._rank == "all" else None, None)
            self._bounds = planning.in_multiples(self._bounds, world_size)
            self._rank, self._world_size, self._awaits_group = rank, world_size, False
            self._plan = None

    def _steps(self) -> int:
        self._join_group()
        return (len(self._bounds) - 1) // self._world_size

    def _batches_per_step(self) -> int:
        return self._world_size if self._rank == "all" else 1

    def _state(self, epoch: int, step: int | None) -> dict[str, Any]:
        return {
            "format": _STATE_FORMAT,
            "epoch": epoch,
            "step": step,
            "moves_on": self._moves_on,
            "plan": self._checksum(),
        }

    def _checksum(self) -> int:
        self._join_group()
        if self._plan is None:  # kept, since StatefulDataLoader asks for a state at every step
            checksum = zlib.crc32(repr((self._seed, self._shuffle, self._world_size)).encode())
            self._plan = zlib.crc32(self._bounds.data, zlib.crc32(self._keys.data, checksum))
        return self._plan


class _Pass(Iterator[list[int]]):
    """One iteration. It starts with its first batch, since loaders make some that they never use.

    `StatefulDataLoader` keeps its state with each batch, so here the step is never ahead.
    """

    def __init__(self, sampler: LengthBatchSampler) -> None:
        self._sampler = sampler
        self._place: tuple[int, int] | None = None
        self._batches = self._run()

    def __next__(self) -> list[int]:
        return next(self._batches)

    def state_dict(self) -> dict[str, Any]:
        epoch, step = self._place or self._sampler._upcoming()
        return self._sampler._state(epoch, step)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._sampler.load_state_dict(state)

    def _run(self) -> Iterator[list[int]]:
        sampler = self._sampler
        epoch, first_step = self._place = sampler._start_pass()
        steps, batches_per_step = sampler._steps(), sampler._batches_per_step()
        for count, rows in enumerate(sampler._batches(epoch, first_step), 1):
            step = first_step + count // batches_per_step
            self._place = epoch, step
            if sampler._epoch == epoch:  # unless set_epoch has chosen another meanwhile
                sampler._reach(step, steps)
            yield _FirstBatch(rows, sampler) if count == 1 else rows
        sampler._moves_on = True


class _FirstBatch(list[int]):
    """Tells the sampler when it is sent to a worker, since a loader with workers draws ahead."""

    def __init__(self, rows: list[int], sampler: LengthBatchSampler) -> None:
        super().__init__(rows)
        self._sampler = sampler

    def __reduce__(self) -> tuple[Any, ...]:
        self._sampler._is_drawn_ahead = True
        return list, (list(self),)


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
