"""The running of a release: read the rows, charge, measure, journal, and store the result."""
