"""Labels in a table: their classes, which columns are a person's, and those `predict` adds."""
