"""A page that can be altered and written again."""

from dataclasses import dataclass, field

from PIL import Image

from facesieve.images.appearance import Appearance, appearance_of
from facesieve.images.files import read_raster
from facesieve.images.panorama import is_full_circle
from facesieve.images.rasters import Raster


@dataclass
class EditablePage(Raster):
    """A page as displayed, with its own channels and depth."""

    appearance: Appearance = field(default_factory=Appearance)

    @classmethod
    def of(cls, image: Image.Image) -> EditablePage:
        """Decode the current page of an open image."""
        raster = read_raster(image)
        return cls(raster.samples, raster.mode, raster.white, appearance_of(image))

    @property
    def wraps(self) -> bool:
        """Whether it is a 360-degree picture, whose left and right edges meet."""
        return is_full_circle(self.appearance.projection)
