"""`Ragged`, dtypes, the policy for bad values, and the tree walk."""
