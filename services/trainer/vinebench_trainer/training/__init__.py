"""The training loop and its parts. They need neither Ray nor a store."""
