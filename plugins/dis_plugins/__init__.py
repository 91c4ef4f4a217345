"""The built-in methods. They register through entry points, as any other plugin does."""
