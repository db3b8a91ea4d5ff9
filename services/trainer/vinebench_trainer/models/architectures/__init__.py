"""The built-in architectures, a file each. `registry.py` lists them."""
