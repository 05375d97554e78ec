"""What `models/context.py` reads beside a comment: the rest of its video's comment section."""
