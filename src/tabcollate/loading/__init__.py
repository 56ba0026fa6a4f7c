"""Gets rows to a collator: datasets, batches by length, and finished batches as bytes."""
