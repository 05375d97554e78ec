"""Answers with no training, from the OCR's tracks and a vision-language model."""
