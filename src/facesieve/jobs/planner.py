"""Deciding the covers of one photo or clip: the first of `blur`'s two steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facesieve.detector import Detector
from facesieve.errors import UsageError
from facesieve.geometry.poses import areas_of, intersections
from facesieve.images.files import Page, decode, each_page, open_image
from facesieve.images.hiding import Cover
from facesieve.jobs.covering import (
    CANDIDATE_SHARE,
    THRESHOLD,
    cautious_detector,
    covers_of,
    thresholds_of,
    with_candidates,
)
from facesieve.jobs.panoramas import PanoramaDetector
from facesieve.plans.keyframes import TrackBuilder, in_one_frame
from facesieve.plans.records import PlannedCover, PlannedFile
from facesieve.progress import track

if TYPE_CHECKING:
    from facesieve.video.bridging import FrameBoxes

type Region = Sequence[float]
"""x0, y0, x1, y1 in pixels."""

_MOSTLY = 0.5  # of a face's box
_SMALLEST_SCALE = 0.25
_LARGEST_SCALE = 10


class Planned(NamedTuple):
    """The covers of one file, which has no path or digest yet, and what reading it showed."""

    file: PlannedFile
    notices: tuple[str, ...] = ()
    damage: str | None = None


def chosen_detector(detector: Detector | None, options: dict[str, Any]) -> Detector:
    """The caller's own detector, or else `blur`'s with the caller's options."""
    if detector and options:
        raise UsageError("give a detector or a detector's options, and not both")
    return detector or cautious_detector(**options)


def check_cover_scale(cover_scale: float) -> None:
    if not _SMALLEST_SCALE <= cover_scale <= _LARGEST_SCALE:
        raise UsageError(f"the cover scale must be from {_SMALLEST_SCALE} to {_LARGEST_SCALE}, not {cover_scale}")


@dataclass(frozen=True)
class Planner:
    """Gives a cover to each face that a detector finds. Those from its threshold are hidden."""

    keep: Sequence[Region] = ()
    """A face that lies mostly in one of these stays clear."""
    cover_scale: float = 1.0

    def __post_init__(self) -> None:
        check_cover_scale(self.cover_scale)
        if any(np.shape(box) != (4,) or not (box[0] < box[2] and box[1] < box[3]) for box in self.keep):
            raise UsageError("a region to keep is x0,y0,x1,y1 in pixels, with x0 < x1 and y0 < y1")

    def check_inputs(self, files: list[Path]) -> None:
        """Raise `UsageError` if a region to keep would open the same window in several files."""
        if len(self.keep) and len(files) > 1:
            raise UsageError(
                f"a region to keep belongs to one input, and there are {len(files)}; "
                "choose the faces to keep with `facesieve plan` and `facesieve review`"
            )

    def plan_page(self, detector: Detector, page: Page, number: int = 0) -> list[PlannedCover]:
        """The covers of a photo, or of page `number`."""
        lenient = with_candidates(detector)
        faces = (PanoramaDetector(lenient) if page.wraps else lenient).detect_page(page)
        thresholds = thresholds_of(faces.boxes, page.width * page.height, detector.threshold)
        listed = faces.scores >= np.minimum(CANDIDATE_SHARE * thresholds, THRESHOLD)
        weak = (faces.scores < thresholds)[listed]
        faces = faces[listed]
        covers = self.covers_of(faces.boxes, faces.tilts)
        kept = self.are_kept(faces.boxes, page.width if page.wraps else None)
        return [
            in_one_frame(number, cover, score, candidate=is_weak, kept=is_kept)
            for cover, score, is_weak, is_kept in zip(covers, faces.scores.tolist(), weak.tolist(), kept, strict=True)
        ]

    def plan_image(self, detector: Detector, source: Path) -> Planned:
        """The covers of every page of an image file."""
        with open_image(source) as image:
            for number, each in enumerate(each_page(image)):
                page = decode(each)
                if number == 0:
                    file = PlannedFile(kind="image", width=page.width, height=page.height, covers=[], wraps=page.wraps)
                file.covers.extend(self.plan_page(detector, page, number))
        return Planned(replace(file, frames=number + 1))

    def plan_video(self, detector: Detector, source: Path, progress: bool) -> Planned:
        """A cover for every track of a clip."""
        from facesieve.video.following import bridged_frames
        from facesieve.video.reading import open_clip

        with open_clip(source) as clip:
            detector = PanoramaDetector(detector) if clip.is_panorama else detector
            frames = track(bridged_frames(clip, detector), f"Searching {source.name}", clip.frame_count, progress)
            covers, frame_count = self._follow(frames, clip.width if clip.is_panorama else None)
            file = PlannedFile(
                kind="video",
                width=clip.width,
                height=clip.height,
                covers=covers,
                frames=frame_count,
                frame_rate=round(clip.frame_rate, 3),
                wraps=clip.is_panorama,
            )
            return Planned(file, tuple(clip.notices), clip.damage)

    def _follow(self, frames: Iterable[FrameBoxes], wrap_width: int | None) -> tuple[list[PlannedCover], int]:
        """The tracks' covers in order of their start, and the number of frames."""
        finished: list[PlannedCover] = []
        under_way: dict[tuple[int, bool], TrackBuilder] = {}
        frame_count = 0
        for frame in frames:
            # A track is cut where it enters or leaves a region to keep.
            keys = list(zip(frame.tracks.tolist(), self.are_kept(frame.boxes, wrap_width), strict=True))
            finished += [under_way.pop(key).finish() for key in sorted(under_way.keys() - keys)]
            for (number, kept), confirmed in zip(keys, frame.confirmed.tolist(), strict=True):
                if (number, kept) not in under_way:
                    under_way[number, kept] = TrackBuilder(frame.number, candidate=not confirmed, kept=kept)
            builders = [under_way[key] for key in keys]
            covers = self.covers_of(frame.boxes, frame.tilts)
            for builder, cover, score in zip(builders, covers, frame.scores.tolist(), strict=True):
                builder.add(cover, score)
            frame_count += 1
        finished += [builder.finish() for builder in under_way.values()]
        return sorted(finished, key=lambda cover: cover.first), frame_count

    def covers_of(self, boxes: np.ndarray, tilts: np.ndarray) -> list[Cover]:
        """`covering.covers_of`, at this planner's scale."""
        return [cover.resized(self.cover_scale) for cover in covers_of(boxes, tilts)] if len(boxes) else []

    def are_kept(self, boxes: np.ndarray, wrap_width: int | None) -> list[bool]:
        """For (n, 4) boxes of faces, whether each stays clear. `wrap_width` is that of a 360-degree picture."""
        if not len(self.keep):
            return [False] * len(boxes)
        regions = np.array(self.keep, float)
        inside = intersections(boxes, regions)
        if wrap_width:
            inside = np.maximum(inside, intersections(boxes - (wrap_width, 0, wrap_width, 0), regions))
        return (inside.max(1) > _MOSTLY * areas_of(boxes)).tolist()
