"""Out of `Ragged`, into the arrays that become tensors."""
