"""All that sees the real rows of a table: how they are coded, and what is measured of them."""
