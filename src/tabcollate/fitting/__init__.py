"""Learns vocabularies and statistics, and fixes what one batch can't show."""
