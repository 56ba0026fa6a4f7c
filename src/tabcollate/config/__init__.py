"""Recipes and collators as plain JSON data, in format 1. Reading it imports and runs nothing."""
