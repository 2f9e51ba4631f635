"""The tagger head: one tag for each word, and the way between tags and spans."""
