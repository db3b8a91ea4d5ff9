"""Measures how long a model takes per image, and how much memory it needs."""
