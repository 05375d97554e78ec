"""Encoders of pictures and clips, with the weights that their authors published."""
