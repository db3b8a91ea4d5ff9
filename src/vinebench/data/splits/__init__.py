"""Divides the images into training, validation and test sets that do not leak into each other."""
