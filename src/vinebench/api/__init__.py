"""The Python API. The command line calls these same functions, and each loads what it needs only when called."""
