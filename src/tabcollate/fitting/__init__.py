"""Learns vocabularies and statistics, and pins what one batch can't show, in one pass."""
