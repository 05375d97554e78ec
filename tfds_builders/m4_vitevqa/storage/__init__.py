"""Makes each video's record, and keeps it in a prepared set."""
