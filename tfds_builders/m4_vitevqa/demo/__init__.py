"""Generated videos and questions, in the release's layout."""

from videotext import compat

compat.serve(__name__)
