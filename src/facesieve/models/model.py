"""A model: the same way to run every kind of finder."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from facesieve.components.findings import Findings, sigmoid
from facesieve.faces import Faces
from facesieve.images.pyramid import Pyramid
from facesieve.models.scoring import Scoring
from facesieve.threads import Mapper
from facesieve.tree.scan import Observer

SMALLEST_MIN_FACE = 12


class Finder(Protocol):
    """`Cascade` for the default kind, `TreeVoting` for `wavelet`, or `WindowSearch` for `components`."""

    @property
    def smallest_face(self) -> float:
        """The smallest face that is found without enlarging the image, in pixels."""

    @property
    def evidence_names(self) -> tuple[str, ...]:
        """What the columns of its findings' evidence are."""

    def find(
        self, pyramid: Pyramid, min_face: float, max_tilt: float, mapper: Mapper = map, observer: Observer | None = None
    ) -> Findings:
        """The evidence for everything that might be a face."""

    def response_maps(self, pyramid: Pyramid, pose: np.ndarray) -> tuple[np.ndarray, float] | None:
        """(rows, columns, 14) outputs of the component SVMs around a pose, and their width in face sizes."""

    def loosened(self, tree_slack: float, stage_slack: float) -> Self:
        """The same finder with lower thresholds, as far as its scores stay valid."""


class Decision(NamedTuple):
    """The distinct faces that reach a threshold, and their rows in the findings."""

    faces: Faces
    rows: np.ndarray


@dataclass(frozen=True)
class Mode:
    """One trade between time and recall."""

    finder: Finder
    scoring: Scoring
    min_face: float
    """The default, in pixels."""

    def decide(self, findings: Findings, threshold: float, width: float, height: float) -> Decision:
        """Score the findings in an image of this size, and merge the duplicates."""
        boxes = np.minimum(np.maximum(findings.boxes, 0), (width, height, width, height))
        rows, logits = self.scoring.rank(findings, boxes, self.finder.evidence_names)
        scores = sigmoid(logits)
        accepted = scores >= threshold
        rows = rows[accepted]
        faces = Faces(
            boxes=boxes[rows],
            scores=scores[accepted],
            tilts=np.degrees(findings.poses[rows, 3]),
            components=findings.components[rows],
            visibility=findings.visibility[rows],
            yaws=findings.yaws[rows],
            pitches=findings.pitches[rows],
            sharpness=findings.sharpness[rows],
        )
        return Decision(faces, rows)


@dataclass(frozen=True)
class Model:
    """Everything that a model file holds."""

    fast: Mode
    thorough: Mode
    max_tilt: float
    """The default, in degrees."""
    detail: float
    """Pixels across a face beyond which no stage sees more."""
    least_contrast: float = 0
    """An image whose gray levels span fewer than this is stretched to it first."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """How the model was made: for people, never read by the code."""

    @classmethod
    def of_one_mode(cls, mode: Mode, max_tilt: float, detail: float) -> Model:
        """A model whose thorough mode is `mode` with lower thresholds, for the smallest faces that it can find."""
        finder = mode.finder.loosened(tree_slack=0.3, stage_slack=1.0)
        min_face = min(mode.min_face, max(finder.smallest_face, SMALLEST_MIN_FACE))
        return cls(mode, replace(mode, finder=finder, min_face=min_face), max_tilt, detail)
