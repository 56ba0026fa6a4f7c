"""Recipes for what particular models take. They are written with `tabcollate.extend` alone."""

from tabcollate.models.causal_lm import CausalLM
from tabcollate.models.keyed_jagged import KeyedJagged
from tabcollate.models.multi_hot import MultiHot

__all__ = ["CausalLM", "KeyedJagged", "MultiHot"]
