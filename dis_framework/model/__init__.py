"""Plain records that cross plugin boundaries. Nothing here imports the rest of the package."""
