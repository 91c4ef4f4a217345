"""The built-in unfolding methods."""
