"""A model as data, its file format, and the bundled models."""
