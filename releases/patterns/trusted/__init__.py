"""All that sees exact baskets, sequences, graphs or tracks. Each docstring proves its bound."""
