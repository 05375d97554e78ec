"""The opinion and emotion of a comment toward a short video: CSMV and VC-CSA."""
