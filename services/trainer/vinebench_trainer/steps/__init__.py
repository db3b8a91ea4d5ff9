"""What a worker runs: training, pseudo-labelling, scoring and timing. None of it needs Ray."""
