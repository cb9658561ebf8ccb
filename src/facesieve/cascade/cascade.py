"""The stages, in order."""

from dataclasses import dataclass, replace

import numpy as np

from facesieve.cascade import component_stage
from facesieve.cascade.component_stage import ComponentStage
from facesieve.cascade.crop_stage import CropStage, Survivors
from facesieve.components.findings import Findings
from facesieve.geometry.merge import merge_poses, neighbourhoods
from facesieve.images.pyramid import Pyramid
from facesieve.threads import Mapper
from facesieve.tree.scan import Candidates, Observer, TreeSearch

_QUADRANT_TILTS = 0, 90, 180, -90  # degrees
_WORTH_SHARING = 200  # candidates
_MOST_AT_ONCE = 600  # candidates in a neighbourhood


@dataclass(frozen=True)
class Cascade:
    """The pose tree, some crop stages, and the component stage."""

    search: TreeSearch
    merge_overlap: float
    """The tree's candidates that overlap by more than this IoU get one crop between them."""
    stages: tuple[CropStage, ...]
    components: ComponentStage
    close_up_sizes: tuple[float, ...] = ()
    """Faces of these sizes, over the image's, are always candidates: the tree's octaves hardly show one so large."""
    close_up_margin: float = 0.0
    """What stands in for the tree's margin there."""

    @property
    def smallest_face(self) -> float:
        return self.search.smallest_face

    @property
    def evidence_names(self) -> tuple[str, ...]:
        return ("tree", *(stage.name for stage in self.stages), *component_stage.EVIDENCE)

    def find(
        self, pyramid: Pyramid, min_face: float, max_tilt: float, mapper: Mapper = map, observer: Observer | None = None
    ) -> Findings:
        """Each neighbourhood goes through every stage by itself, so that threads never wait for each other.

        A face on the line between two is found twice, and merged with the model's other duplicates.
        """
        candidates = self.search.scan(pyramid, min_face, max_tilt, mapper, observer)
        if self.close_up_sizes:
            candidates = Candidates(
                *map(np.concatenate, zip(candidates, self._close_ups(pyramid, min_face, max_tilt), strict=True))
            )

        def verify(rows: np.ndarray) -> Findings:
            rows = rows[merge_poses(candidates.poses.take(rows, axis=0), candidates.margins[rows], self.merge_overlap)]
            survivors = Survivors(candidates.poses.take(rows, axis=0), candidates.margins[rows, None])
            for stage in self.stages:
                if len(survivors.poses):
                    survivors = stage.sift(pyramid, survivors, observer)
            if not len(survivors.poses):
                return Findings.none(len(self.evidence_names))
            return self.components.describe(pyramid, survivors)

        most = min(max((len(candidates.poses) + 1) // 2, _WORTH_SHARING), _MOST_AT_ONCE)
        return Findings.join(list(mapper(verify, neighbourhoods(candidates.poses[:, :2], most))))

    def _close_ups(self, pyramid: Pyramid, min_face: float, max_tilt: float) -> Candidates:
        height, width = pyramid.levels[0].shape[:2]
        sizes = [size for share in self.close_up_sizes if (size := share * (width * height) ** 0.5) >= min_face]
        tilts = [np.radians(tilt) for tilt in _QUADRANT_TILTS if abs(tilt) - 45 < max(max_tilt, 1)]
        poses = np.array([(width / 2, height / 2, size, tilt) for size in sizes for tilt in tilts]).reshape(-1, 4)
        return Candidates(poses, np.full(len(poses), self.close_up_margin))

    def response_maps(self, pyramid: Pyramid, pose: np.ndarray) -> tuple[np.ndarray, float]:
        return self.components.response_maps(pyramid, pose), self.components.classifier.span

    def loosened(self, tree_slack: float, stage_slack: float) -> Cascade:
        """The same cascade with its thresholds lowered by these amounts, so that more candidates pass."""
        stages = tuple(
            replace(stage, threshold=stage.threshold - stage_slack - stage.weights[0] * tree_slack)
            for stage in self.stages
        )
        return replace(self, search=self.search.loosened(tree_slack), stages=stages)
