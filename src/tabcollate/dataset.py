"""The module in which released programs and pickles look for `TableDataset`."""

from tabcollate.loading.dataset import TableDataset

__all__ = ["TableDataset"]
