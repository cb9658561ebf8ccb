"""Reading, tracking and rewriting video. Needs the `video` extra."""
