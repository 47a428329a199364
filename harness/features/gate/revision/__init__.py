"""`check --against`: the base is built from a revision, and measured beside the head."""
