"""The public way in."""

import os
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image

from facesieve.components.findings import Findings
from facesieve.errors import ImageError, UsageError
from facesieve.faces import Faces
from facesieve.images.arrays import MAX_PIXELS
from facesieve.images.files import Page, Source, read_page
from facesieve.images.pyramid import Pyramid
from facesieve.models.file import load_model
from facesieve.models.model import SMALLEST_MIN_FACE, Mode, Model
from facesieve.threads import core_count, mapper_for
from facesieve.tree.scan import Observer

type ImageLike = Source | Image | np.ndarray


class Examination(NamedTuple):
    """The pixels that were searched, and everything in them that might be a face."""

    pyramid: Pyramid
    findings: Findings


class Detector:
    """Finds faces. It keeps nothing between calls, so threads can share it, and it can be pickled or forked.

    Args:
        model: "default", "wavelet", "components", the path of a model file, or a model from `train`.
        threshold: the lowest score to return, from 0 to 1.
        min_face: look for faces from this size in pixels, 12 or more. Doubling it quarters the time. Faces a little
            smaller may still be returned. None is the model's own value: 24 for the default, or 12 if `thorough`.
        max_tilt: look for faces tilted up to this many degrees either way; 180 is any tilt, and 45 is faster.
            None is the model's own value: 180 for the default.
        threads: the most cores to use on one image. None is all of them.
        thorough: find the most faces, for more time.

    Raises:
        UsageError: an argument is out of range.
        ModelError: the model is missing or damaged.

    Example:
        >>> import facesieve
        >>> from skimage import data
        >>> detector = facesieve.Detector(min_face=40)
        >>> len(detector.detect(data.astronaut()))
        1
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "default",
        threshold: float = 0.5,
        min_face: float | None = None,
        max_tilt: float | None = None,
        threads: int | None = None,
        thorough: bool = False,
    ) -> None:
        if not 0 <= threshold <= 1:
            raise UsageError(f"threshold must be from 0 to 1, not {threshold}")
        if min_face is not None and not SMALLEST_MIN_FACE <= min_face < np.inf:
            raise UsageError(f"min_face is in pixels and must be {SMALLEST_MIN_FACE} or more, not {min_face}")
        if max_tilt is not None and not 0 <= max_tilt <= 180:
            raise UsageError(f"max_tilt must be from 0 to 180 degrees, not {max_tilt}")
        if threads is not None and not (isinstance(threads, int | np.integer) and threads >= 1):
            raise UsageError(f"threads must be a whole number from 1, or None for all cores, not {threads}")
        self.model = model if isinstance(model, Model) else load_model(model)
        self.thorough = thorough
        self.threshold = threshold
        self.min_face = self.mode.min_face if min_face is None else min_face
        self.max_tilt = self.model.max_tilt if max_tilt is None else max_tilt
        self.threads = threads

    @property
    def mode(self) -> Mode:
        """The part of the model that is in use."""
        return self.model.thorough if self.thorough else self.model.fast

    @property
    def most_shrink(self) -> float:
        """How many times smaller an image may be decoded with no loss to this detector."""
        return self.min_face / self.model.detail

    def detect(self, image: ImageLike, bgr: bool = False) -> Faces:
        """Find the faces in one image.

        Args:
            image: a path, bytes, an open file, a PIL image, or a gray, RGB or RGBA array. Floats run from 0 to 1.
                Of a file with several pages, the first is read; `detect_files` reads them all.
            bgr: the array's channels are in OpenCV's order.

        Returns:
            The faces, best first, in pixels of the image as displayed.

        Raises:
            ImageError: the image cannot be read.
        """
        return self.detect_page(read_page(image, self.most_shrink, bgr))

    def detect_page(self, page: Page) -> Faces:
        """As `detect`, for pixels that are already decoded."""
        findings = self.examine(page).findings
        faces = self.mode.decide(findings, self.threshold, page.width / page.shrink, page.height / page.shrink).faces
        return faces if page.shrink == 1 else faces.scaled(page.shrink)

    def examine(self, page: Page, observer: Observer | None = None) -> Examination:
        """Search a page, and stop short of scoring and merging what is found."""
        enlargement = self.mode.finder.smallest_face / self.min_face
        if page.width * page.height * enlargement**2 > MAX_PIXELS:
            raise ImageError(
                f"min_face={self.min_face:g} would enlarge this image past {MAX_PIXELS // 10**6} megapixels; raise it"
            )
        mapper = mapper_for(self.threads or core_count())
        pyramid = Pyramid.of(page.pixels, mapper, self.model.least_contrast)
        findings = self.mode.finder.find(pyramid, self.min_face / page.shrink, self.max_tilt, mapper, observer)
        return Examination(pyramid, findings)


def detect(image: ImageLike, bgr: bool = False, **options: Any) -> Faces:
    """Find the faces in one image.

    Args:
        image: as for `Detector.detect`.
        bgr: the array's channels are in OpenCV's order.
        options: those of `Detector`.

    Returns:
        The faces, best first, in pixels of the image as displayed.

    Example:
        >>> import facesieve
        >>> from skimage import data
        >>> x0, y0, x1, y1 = facesieve.detect(data.astronaut()).boxes[0]
        >>> print(x0 < 225 < x1, y0 < 120 < y1)
        True True
    """
    return Detector(**options).detect(image, bgr)
