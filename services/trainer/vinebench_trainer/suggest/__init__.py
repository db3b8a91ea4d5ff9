"""Chooses the unlabelled images that are most worth labelling next."""
