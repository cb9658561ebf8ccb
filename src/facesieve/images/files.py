"""Image files, as they are displayed: decoded, turned by their EXIF orientation, one page at a time."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin

from facesieve.errors import ImageError
from facesieve.formats import FORMATS
from facesieve.images.arrays import check_size, to_rgb
from facesieve.images.decoding import decoding, file_of, read_at, remember_file
from facesieve.images.deep import stored_deep_raster
from facesieve.images.panorama import is_full_circle, projection_of
from facesieve.images.rasters import (
    DEEP_MODES,
    REVERSED_COLUMNS,
    REVERSED_ROWS,
    SIDEWAYS,
    TO_DISPLAYED,
    Raster,
    array_of,
    turn_upright,
)

type Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]

ORIENTATION = ExifTags.Base.Orientation

_READABLE = tuple(dict.fromkeys(FORMATS.values()))
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_END = b"\xff\xd9"
_JPEG_MOST_SHRINK = 8


class UnknownFormatError(ImageError):
    """The content is no image that facesieve reads. It may be a video."""


@dataclass(frozen=True)
class Page:
    """Decoded pixels, with the size at which the page is displayed."""

    pixels: np.ndarray
    """(rows, columns, 3) uint8 RGB."""
    width: int
    height: int
    shrink: int = 1
    """Displayed pixels to one decoded pixel."""
    wraps: bool = False
    """The left and right edges meet, as in a 360-degree picture."""


@contextmanager
def open_image(source: Source) -> Iterator[Image.Image]:
    """Open a file by its content, whatever its name, without decoding it yet."""
    if isinstance(source, str | os.PathLike):
        with decoding():
            file = open(source, "rb")  # noqa: SIM115
        with file, open_image(file) as image:
            yield image
        return
    with decoding():
        if isinstance(source, bytes | bytearray | memoryview):
            source = io.BytesIO(source)
        elif not source.seekable():
            source = io.BytesIO(source.read())
        image = _identify(source)
    remember_file(image, source)
    yield image


def _identify(file: IO[bytes]) -> Image.Image:
    """Like `Image.open`, but only with the decoders that facesieve needs, and naming a damaged header as such."""
    file.seek(0)
    prefix = file.read(16)
    if not prefix:
        raise UnknownFormatError("the file is empty")
    if prefix.startswith(_TIFF_STARTS):
        from facesieve.images.tiff import TiffPages

        return TiffPages(file)
    damage = None
    for format in formats_by_signature(prefix):
        factory, _ = Image.OPEN[format]
        file.seek(0)
        try:
            return factory(file, "")
        except SyntaxError as error:
            damage = error
    raise UnknownFormatError(f"its header is damaged: {damage}" if damage else "not an image in a known format")


def formats_by_signature(prefix: bytes) -> list[str]:
    """The formats in which a file may begin with these 16 or more bytes. Only AVIF and HEIF share a signature."""
    if prefix.startswith(_TIFF_STARTS):
        return ["TIFF"]
    if prefix[4:8] == b"ftyp":  # the program may have loaded just one of the two
        _load_all_plugins()
    formats = []
    for load_plugins in (Image.preinit, _load_all_plugins):  # the second is slow, and the usual formats need none
        load_plugins()
        checks = ((name, Image.OPEN[name][1]) for name in _READABLE if name in Image.OPEN)
        if formats := [name for name, accepts in checks if accepts and accepts(prefix) is True]:
            break
    return formats


def _load_all_plugins() -> None:
    Image.init()
    if "HEIF" not in Image.OPEN:
        import pillow_heif

        pillow_heif.register_heif_opener()


def page_count(image: Image.Image) -> int:
    """Pages or frames. A camera JPEG's further pictures (previews, depth and gain maps) are not pages."""
    with decoding():
        return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def each_page(image: Image.Image) -> Iterator[Image.Image]:
    """The open image, moved to each of its pages in turn."""
    count = page_count(image)
    for number in range(count):
        if count > 1:
            with decoding():
                image.seek(number)
        yield image


def orientation_of(image: Image.Image) -> int:
    """The turn, from 1 to 8, that the current page's EXIF or XMP asks for. Viewers pass over a broken tag too."""
    try:
        with decoding():
            orientation = image.getexif().get(ORIENTATION)
    except ImageError:
        return 1
    return int(orientation) if orientation in TO_DISPLAYED else 1


def displayed_size(image: Image.Image) -> tuple[int, int]:
    """Width and height once the orientation is applied, for an image from `open_image`."""
    return image.size[::-1] if orientation_of(image) in SIDEWAYS else image.size


def wraps_round(image: Image.Image) -> bool:
    """Whether the current page is a 360-degree picture, whose left and right edges meet."""
    return is_full_circle(projection_of(image))


def read_raster(image: Image.Image) -> Raster:
    """The current page as displayed, with its own channels and depth."""
    check_size(*image.size)
    with decoding():
        return _raster_beyond_pillow(image) or Raster.from_pillow(_upright(_loaded(image)))


def decode(image: Image.Image, most_shrink: float = 1) -> Page:
    """The current page as RGB. A JPEG not yet decoded comes out up to `most_shrink` times smaller, which is faster."""
    check_size(*image.size)
    with decoding():
        if most_shrink >= 2 and isinstance(image, JpegImagePlugin.JpegImageFile):
            return _decode_reduced(image, min(2 ** int(np.log2(most_shrink)), _JPEG_MOST_SHRINK))
        if raster := _raster_beyond_pillow(image):
            pixels = raster.rgb()
        else:
            upright = _upright(_loaded(image))
            pixels = Raster.from_pillow(upright).rgb() if upright.mode in DEEP_MODES else array_of(upright, "RGB")
    return Page(pixels, pixels.shape[1], pixels.shape[0], wraps=wraps_round(image))


def _raster_beyond_pillow(image: Image.Image) -> Raster | None:
    """The current page as displayed, if Pillow would misread it or cut it to 8 bits."""
    if image.format == "TIFF" and (file := file_of(image)):
        from facesieve.images.tiff import TiffPages

        if not isinstance(image, TiffPages):  # opened by the caller
            if getattr(image, "n_frames", 1) > 1:
                return None
            image = TiffPages(file)
        return image.raster(orientation_of(image))
    if raster := stored_deep_raster(image):
        raster.samples = turn_upright(raster.samples, orientation_of(image))
    return raster


def _upright(image: Image.Image) -> Image.Image:
    # Not ImageOps.exif_transpose: it also writes the other tags again, and fails on any that has the wrong type.
    orientation = orientation_of(image)
    return image if orientation == 1 else image.transpose(TO_DISPLAYED[orientation])


def _decode_reduced(image: JpegImagePlugin.JpegImageFile, wanted: int) -> Page:
    width, height = image.size
    shrink = 1
    draft_size = (max(width // wanted, 1), max(height // wanted, 1))
    if drafted := image.draft(None, draft_size):
        _, (_, _, drafted_width, _) = drafted
        shrink = round(width / drafted_width)
    reduced = _loaded(image, draft_size)
    orientation = orientation_of(image)
    # A last column or row stands for fewer pixels than the others. Turned to the front, it would shift every box.
    columns = round(width / shrink) if orientation in REVERSED_COLUMNS else reduced.width
    rows = round(height / shrink) if orientation in REVERSED_ROWS else reduced.height
    if (columns, rows) != reduced.size:
        reduced = reduced.crop((0, 0, columns, rows))
    if orientation != 1:
        reduced = reduced.transpose(TO_DISPLAYED[orientation])
    pixels = array_of(reduced, "RGB")
    size = (height, width) if orientation in SIDEWAYS else (width, height)
    return Page(pixels, *size, shrink=shrink, wraps=wraps_round(image))


def _loaded(image: Image.Image, draft_size: tuple[int, int] | None = None) -> Image.Image:
    """The image, decoded. A JPEG that lacks only its end marker is whole."""
    file = file_of(image)
    try:
        image.load()
    except OSError:
        if not (file and isinstance(image, JpegImagePlugin.JpegImageFile)):
            raise
        # Pillow does not say whether the picture's data ran out. If it did, what follows shows in the pixels.
        noise = bytes(range(37, 250, 3))
        restarts = b"".join(noise + bytes([0xFF, marker]) for marker in range(0xD0, 0xD8)) + noise
        content = read_at(file)
        plain = _decoded_jpeg(content + _JPEG_END, draft_size)
        padded = _decoded_jpeg(content + b"\0" + restarts + _JPEG_END, draft_size)
        if plain.tobytes() != padded.tobytes():
            raise
        return plain
    return image


def _decoded_jpeg(content: bytes, draft_size: tuple[int, int] | None) -> Image.Image:
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(content))
    image.draft(None, draft_size)
    image.load()
    return image


def read_page(source: Source | Image.Image | np.ndarray, most_shrink: float = 1, bgr: bool = False) -> Page:
    """Anything that `Detector.detect` takes, as RGB. Of a file with several pages, the first."""
    if isinstance(source, np.ndarray):
        pixels = to_rgb(source, bgr)
        return Page(pixels, pixels.shape[1], pixels.shape[0])
    with opened(source) as image:
        return decode(image, 1 if image is source else most_shrink)  # drafting would change the caller's image


@contextmanager
def opened(source: Source | Image.Image) -> Iterator[Image.Image]:
    """A caller's one image, open. An `ImageError` in the block gets the file's name."""
    if isinstance(source, Image.Image):
        yield source
        return
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) and not hasattr(source, "read"):
        hint = " (cv2.imread returns None for a file that it cannot read)" if source is None else ""
        raise ImageError(
            f"cannot read a {type(source).__name__}{hint}; pass a path, bytes, an open file, a PIL image or an array"
        )
    try:
        with open_image(source) as image:
            yield image
    except ImageError as error:
        if isinstance(source, str | os.PathLike):
            raise ImageError(f"{os.fspath(source)}: {error}") from error
        raise
