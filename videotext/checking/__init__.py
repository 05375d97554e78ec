"""`check`: tests and times this machine's devices, with no data and no network."""
