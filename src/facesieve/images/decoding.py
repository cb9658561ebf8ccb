"""Running other libraries' decoders under facesieve's own errors and size limit."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, Any

from PIL import Image

from facesieve.errors import ImageError
from facesieve.images.arrays import MAX_PIXELS, check_size

for _library in ("tifffile", "imagecodecs"):  # unless the program sets up logging, they would chatter on standard error
    logging.getLogger(_library).addHandler(logging.NullHandler())

_inside = ContextVar("facesieve is decoding", default=False)
_pillows_check = Image._decompression_bomb_check


def _check_pixel_count(size: tuple[int, int], *args: Any, **kwargs: Any) -> None:
    if not _inside.get():
        _pillows_check(size, *args, **kwargs)
    elif size[0] * size[1] > MAX_PIXELS:
        check_size(*size)


# Pillow refuses 179 megapixels, less than a phone's photo, and its only setting for that holds for the whole process.
# This applies facesieve's limit to facesieve's own calls, and leaves Pillow's to the rest of the program.
Image._decompression_bomb_check = _check_pixel_count  # type: ignore[assignment]


@contextmanager
def decoding() -> Iterator[None]:
    """Report whatever a decoder raises as an `ImageError`. Plug-ins raise many types on damaged files."""
    token = _inside.set(True)
    try:
        yield
    except ImageError, MemoryError:
        raise
    except Exception as error:
        raise ImageError(getattr(error, "strerror", None) or f"cannot be decoded: {error}") from error
    finally:
        _inside.reset(token)


def remember_file(image: Image.Image, file: IO[bytes]) -> None:
    """Keep the file for `file_of`: Pillow forgets it once the image is decoded."""
    image.__dict__["facesieve_file"] = file


def file_of(image: Image.Image) -> IO[bytes] | None:
    """The file that holds the image's pixels. None for a caller's image that is decoded, and so may be altered."""
    return image.__dict__.get("facesieve_file") or (
        getattr(image, "fp", None) if getattr(image, "tile", None) else None
    )


def read_at(file: IO[bytes], start: int = 0, count: int = -1) -> bytes:
    """Bytes of a file, leaving its position where the decoder expects it."""
    position = file.tell()
    file.seek(start)
    content = file.read(count)
    file.seek(position)
    return content
