"""The datasets that come with vinebench: the vineyard download and a generated sample."""
