"""From files to a stored result: the analysis description, the processor and its execution."""
