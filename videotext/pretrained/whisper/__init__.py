"""Whisper (Radford et al., 2022), with the weights of `openai/whisper-*`."""
