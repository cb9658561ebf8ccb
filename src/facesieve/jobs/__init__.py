"""Whole jobs over files and folders: detect, crop and blur."""
