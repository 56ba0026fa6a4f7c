"""Recipes for what particular models take. Their layouts are written as users' are."""

from tabcollate.models.causal_lm import CausalLM
from tabcollate.models.keyed_jagged import KeyedJagged
from tabcollate.models.multi_hot import MultiHot

__all__ = ["CausalLM", "KeyedJagged", "MultiHot"]
