"""What several families share in reading a request and laying out a result."""
