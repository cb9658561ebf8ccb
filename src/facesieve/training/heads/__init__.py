"""Synthetic faces with exact component positions, rendered from ICT-FaceKit's morphable head."""
