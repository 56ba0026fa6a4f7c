"""The permutation that is the same in every process and every run."""

import torch

_SEED = 2**31 - 1


def fixed_permutation(length: int) -> torch.Tensor:
    """Drawn from a generator of its own, so torch's global state is left alone."""
    return torch.randperm(length, generator=torch.Generator().manual_seed(_SEED), device="cpu")
