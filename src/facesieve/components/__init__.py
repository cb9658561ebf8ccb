"""The component detector of Bileschi and Heisele: where each part of a face is, and whether they agree."""
