"""The three channels of a video's words, and the command that writes one of them."""
