"""All that sees the real edges of a graph. Each measure's docstring proves its bound."""
