"""What each family's `evaluation` is made of. All of it is private, and for the curator only."""
