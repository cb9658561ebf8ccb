"""Scoring detections against labels, and showing why a model decided as it did."""
