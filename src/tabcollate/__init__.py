"""Column-oriented batches to PyTorch tensors."""
