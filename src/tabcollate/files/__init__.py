"""Reads files, datasets and streams piece by piece, and leaves values as they were written."""
