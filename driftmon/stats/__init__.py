"""Arrays in, numbers out. Nothing here checks its input: the entrances do."""
