"""Training of the default kind of model: three small networks, and the SVMs on their features."""
