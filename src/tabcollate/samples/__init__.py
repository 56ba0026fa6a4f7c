"""`collate`, for the lists of samples that a DataLoader passes."""

from tabcollate.samples.walk import collate

__all__ = ["collate"]
