"""Everything that makes models. Needs the `train` extra; detection never imports it."""
