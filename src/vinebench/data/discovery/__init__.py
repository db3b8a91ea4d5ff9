"""Finds a dataset's files, and works out from their names what each one is."""
