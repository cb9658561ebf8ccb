"""The pictures that the page shows. The server decodes them, so the page sees the frames that `blur` will paint."""

import threading
from collections import OrderedDict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from facesieve.errors import ImageError
from facesieve.images.colour import read_shown_page
from facesieve.images.files import Page, decode, each_page, open_image
from facesieve.images.hiding import Hider
from facesieve.plans.records import PlannedFile, Timeline
from facesieve.review.session import stamp_of

if TYPE_CHECKING:
    from facesieve.video.seeking import FrameReader

THUMBNAIL_SIDE = 160
"""Pixels."""

_CACHED_BYTES = 300 * 10**6  # of decoded photos: the one on show, and its neighbours
_JPEG_QUALITY = 88


class Source(NamedTuple):
    """One of the plan's files, and where it is."""

    path: Path
    file: PlannedFile


class Picture(NamedTuple):
    """A frame for the page."""

    jpeg: bytes
    width: int
    """Of the frame in the plan's pixels, however small the JPEG is."""
    height: int


class Pictures:
    """Decodes and shrinks the files of a plan, if they are as they were planned. Threads may share it."""

    def __init__(self) -> None:
        self._unchanged: set[tuple[Path, str, object]] = set()
        self._photos = _PhotoCache()
        # Two, so that fetching thumbnails from all over a clip does not make the playing one seek.
        self._playing_clip = _OpenClip()
        self._thumbnails_clip = _OpenClip()

    def whole(self, source: Source, frame: int, longest_side: int, preview: Hider | None) -> Picture:
        """A frame, with its covers painted if there is a `preview`."""
        page = self._page(source, frame, self._playing_clip)
        pixels = _shrunk(page.pixels, longest_side)
        if preview:
            pixels = pixels.copy()
            scale = (pixels.shape[1] / page.width, pixels.shape[0] / page.height)
            preview.hide(pixels, Timeline(source.file.covers).at(frame), scale, source.file.wraps)
        return Picture(_jpeg(pixels), page.width, page.height)

    def close_up(self, source: Source, frame: int, centre: tuple[int, int], side: int) -> bytes:
        """A thumbnail of a square of a frame. What lies outside the frame is black."""
        pixels = self._page(source, frame, self._thumbnails_clip).pixels
        height, width = pixels.shape[:2]
        samples = min(side, 4 * THUMBNAIL_SIDE)  # enough to average, however large the square
        offsets = np.arange(samples) * side // samples - side // 2
        columns = (centre[0] + offsets) % width if source.file.wraps else centre[0] + offsets
        rows = centre[1] + offsets
        square = pixels[np.ix_(rows.clip(0, height - 1), columns.clip(0, width - 1))]
        square[(rows < 0) | (rows >= height)] = 0
        square[:, (columns < 0) | (columns >= width)] = 0
        return _jpeg(_shrunk(square, THUMBNAIL_SIDE))

    def poster(self, source: Source) -> bytes:
        """A thumbnail of the first frame."""
        if source.file.kind == "video":
            page = self._page(source, 0, self._thumbnails_clip)
        else:
            self._require_unchanged(source)
            with open_image(source.path) as image:
                page = decode(image, most_shrink=max(image.size) / THUMBNAIL_SIDE)
        return _jpeg(_shrunk(page.pixels, THUMBNAIL_SIDE))

    def close(self) -> None:
        self._playing_clip.close()
        self._thumbnails_clip.close()

    def _page(self, source: Source, frame: int, clip: _OpenClip) -> Page:
        self._require_unchanged(source)
        return clip.page(source, frame) if source.file.kind == "video" else self._photos.page(source, frame)

    def _require_unchanged(self, source: Source) -> None:
        key = (source.path, source.file.sha256, stamp_of(source.path))
        if key not in self._unchanged:
            source.file.require_unchanged(source.path)
            self._unchanged.add(key)


class _PhotoCache:
    """The pages decoded last, by their file's digest."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pages: OrderedDict[tuple[str, int], Page] = OrderedDict()

    def page(self, source: Source, number: int) -> Page:
        key = (source.file.sha256, number)
        with self._lock:  # a photo and its thumbnails are asked for together, and decoded once
            if key not in self._pages:
                self._pages[key] = _decode_page(source.path, number)
            self._pages.move_to_end(key)
            while len(self._pages) > 1 and sum(page.pixels.nbytes for page in self._pages.values()) > _CACHED_BYTES:
                self._pages.popitem(last=False)
            return self._pages[key]


def _decode_page(path: Path, number: int) -> Page:
    with open_image(path) as image:
        for page in islice(each_page(image), number, None):
            return read_shown_page(page)
    raise ImageError(f"it has no page {number}")


class _OpenClip:
    """The clip that was read last, kept open because the next frame is then cheap."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._reader: FrameReader | None = None
        self._sha256 = ""

    def page(self, source: Source, number: int) -> Page:
        from facesieve.video.seeking import FrameReader

        with self._lock:
            if self._reader is None or self._sha256 != source.file.sha256:
                self.close()
                self._reader = FrameReader(source.path)
                self._sha256 = source.file.sha256
            frame = self._reader.frame(number)
            return Page(frame.rgb(), frame.width, frame.height)

    def close(self) -> None:
        with self._lock:
            if self._reader:
                self._reader.close()
            self._reader = None


def _shrunk(pixels: np.ndarray, longest_side: int) -> np.ndarray:
    """Halved while that leaves the longest side at least as asked: much quicker than any other ratio."""
    while max(pixels.shape[:2]) >= 2 * longest_side and min(pixels.shape[:2]) > 1:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return pixels


def _jpeg(rgb: np.ndarray) -> bytes:
    _, packed = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return packed.tobytes()
