"""With few labelled rows, a linear head on frozen embeddings takes the place of fine-tuning."""
