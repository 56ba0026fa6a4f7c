"""Turns leaves into numbers."""
