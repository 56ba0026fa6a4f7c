"""Opens containers down to their leaves, and gives columns back as Arrow or NumPy."""
