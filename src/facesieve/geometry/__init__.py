"""Poses, boxes and merging: the arithmetic that every stage shares."""
