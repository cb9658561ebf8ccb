"""Labels as people have them, in any of the common formats."""

from facesieve.labels.reading import read_labels
from facesieve.labels.records import LabelledFace, LabelledImage

__all__ = ["LabelledFace", "LabelledImage", "read_labels"]
