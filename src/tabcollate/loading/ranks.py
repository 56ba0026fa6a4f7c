"""Which processes train together, and whether accelerate deals batches out to them."""

from __future__ import annotations

import sys
from typing import Any, Literal, NamedTuple, TypeAlias

import torch.distributed as dist

from tabcollate.errors import CollateError, check_count

Rank: TypeAlias = int | Literal["all"]


class Prepared(NamedTuple):
    """A loader from `accelerator.prepare`: its count of epochs, and the processes that share it."""

    epoch: int
    processes: int


def has_group() -> bool:
    return dist.is_available() and dist.is_initialized()


def place_among_ranks(rank: Rank | None, world_size: int | None) -> tuple[Rank, int]:
    if world_size is None:
        world_size = dist.get_world_size() if has_group() else 1
    world_size = check_count("world_size", world_size)
    if rank == "all":
        return "all", world_size
    if world_size > 1 and rank is None:
        if not has_group():
            raise CollateError("torch.distributed is not running, so give rank with world_size.")
        state = _accelerate_state()
        if state is not None and state.is_initialized():
            raise CollateError(
                "accelerate shares out the batches of a loader that it prepares, so rows would be "
                'lost if the sampler did too. Give rank="all" for accelerator.prepare(loader), or '
                "rank=accelerator.process_index for a loader that you don't prepare."
            )
        rank = dist.get_rank()
    rank = check_count("rank", 0 if rank is None else rank, 0)
    if rank >= world_size:
        raise CollateError(f"rank is {rank}, so give a world_size above it, not {world_size}.")
    return rank, world_size


def prepared_loader(sampler: object) -> Prepared | None:
    """The loader of accelerate's that is iterating over `sampler`, if there is one."""
    state = _accelerate_state()
    for loader in reversed(state.GradientState().dataloader_references) if state else ():
        wrapper, processes = loader, 1
        while (wrapper := getattr(wrapper, "batch_sampler", None)) is not None:
            if wrapper is sampler:
                return Prepared(loader.iteration, processes)
            processes *= getattr(wrapper, "num_processes", 1)
    return None


def _accelerate_state() -> Any:
    return sys.modules.get("accelerate.state")
