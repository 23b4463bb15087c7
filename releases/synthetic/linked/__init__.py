"""Synthetic linked tables: each is made on its own, and its rows are then assigned to parents."""
