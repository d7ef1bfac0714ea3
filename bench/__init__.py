"""Measurements of outboxd against its targets and its peers. README.md gives the method."""
