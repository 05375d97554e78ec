"""The first release's way of answering, by English patterns. Nothing in today's `ask` uses it."""
