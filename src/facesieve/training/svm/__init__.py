"""Fitting, reducing and biasing the SVMs of both papers, whatever their features."""
