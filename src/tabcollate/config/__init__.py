"""Recipes and collators as plain JSON data. Reading it imports and runs nothing."""
