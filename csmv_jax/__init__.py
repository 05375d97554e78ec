"""The opinion and emotion of a comment toward a short video: CSMV and VC-CSA."""

from videotext import compat

compat.serve(__name__)
