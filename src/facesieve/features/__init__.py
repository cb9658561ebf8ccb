"""What the classifiers see: learned features, wavelet coefficients or equalised patches."""
