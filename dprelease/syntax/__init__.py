"""The one parser of SQL, for queries, views and predicates alike."""
