"""Plot functions. Each draws on a matplotlib Axes."""
