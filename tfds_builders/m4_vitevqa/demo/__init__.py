"""Generated videos and questions, in the release's layout."""
