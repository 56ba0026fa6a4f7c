"""Suggests a routing that a model can take."""
