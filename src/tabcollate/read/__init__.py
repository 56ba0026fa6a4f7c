"""From any container into `Ragged`. `reader.Reader` picks the module for each source."""
