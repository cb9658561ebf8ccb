"""The coarse-to-fine search of Sahbi, Geman and Boujemaa, independent of its features."""
