"""From files and arrays to RGB pixels and their octave pyramid, and back to files."""
