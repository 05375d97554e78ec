"""The same model, with an empty text for every comment."""
