"""The morphable head: read from its .npz file, or made from ICT-FaceKit's own folder of OBJ files."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facesieve.errors import UsageError

# The first vertex of each part, from ICT-FaceKit's README. What follows the eyes (tear film, lashes) is left out.
PARTS = {
    **{"face": 0, "head_neck": 9409, "mouth_socket": 11248, "eye_socket_L": 13294, "eye_socket_R": 13678},
    **{"gums_tongue": 14062, "teeth": 17039, "sclera_L": 21451, "iris_L": 22221, "sclera_R": 23021, "iris_R": 23791},
}
_VERTICES = 24591
_IDENTITIES = 50
_MODE_SCALE = 0.002  # cm a unit


@dataclass(frozen=True)
class Head:
    """Centimetres, y up, z out of the face."""

    mean: np.ndarray
    modes: np.ndarray
    """(identities + expressions, vertices * 3)."""
    expression_names: list[str]
    triangles: np.ndarray
    landmarks68: np.ndarray
    part: np.ndarray
    """The name of each vertex's part."""

    @classmethod
    def load(cls, path: Path) -> Head:
        """From an .npz file, or from ICT-FaceKit's `FaceXModel` folder."""
        data = convert_obj_folder(path) if path.is_dir() else np.load(path)
        modes = np.concatenate([data["identity"], data["expression"]]).transpose(0, 2, 1) * data["mode_scale"]
        return cls(
            mean=data["mean"],
            modes=modes.reshape(len(modes), -1).astype(np.float32),
            expression_names=data["expression_names"].tolist(),
            triangles=data["triangles"].astype(np.int32),
            landmarks68=data["landmarks68"].astype(int),
            part=data["part_names"][data["vertex_part"]],
        )

    def random_shape(self, rng: np.random.Generator) -> np.ndarray:
        """(vertices, 3) of a random person with a random, mostly mild, expression."""
        smile, open_jaw, blink, brows = rng.random(4) ** (1.3, 5, 12, 3)
        strengths = {
            **{"mouthSmile": smile, "cheekSquint": 0.5 * smile, "mouthUpperUp": 0.5 * smile * rng.random()},
            **{"mouthLowerDown": 0.5 * smile * rng.random(), "jawOpen": 0.5 * open_jaw, "eyeBlink": blink},
            **{"eyeSquint": 0.6 * smile, "browInnerUp" if rng.random() < 0.5 else "browDown": brows},
        }
        expression = [strengths.get(name.split("_")[0], 0) for name in self.expression_names]
        weights = np.concatenate([rng.standard_normal(len(self.modes) - len(expression)), expression])
        return self.mean + (weights.astype(np.float32) @ self.modes).reshape(-1, 3)


def _rows(path: Path, kind: str) -> list[list[str]]:
    return [line.split()[1:] for line in path.read_text(encoding="utf-8").splitlines() if line.startswith(kind + " ")]


def convert_obj_folder(folder: Path) -> dict[str, np.ndarray]:
    """The arrays of the .npz file (save them with `np.savez_compressed`) from ICT-FaceKit's `FaceXModel` folder."""
    neutral = folder / "generic_neutral_mesh.obj"
    if not neutral.is_file():
        raise UsageError(f"{folder} has no {neutral.name}; give ICT-FaceKit's FaceXModel folder")

    def vertices(path: Path) -> np.ndarray:
        return np.array(_rows(path, "v")[:_VERTICES], np.float32)[:, :3]

    def modes(names: list[str]) -> np.ndarray:
        return np.rint([(vertices(folder / f"{name}.obj") - mean).T / _MODE_SCALE for name in names]).astype(np.int16)

    mean = vertices(neutral)
    index = json.loads((folder / "vertex_indices.json").read_text(encoding="utf-8"))
    polygons = [[int(corner.split("/")[0]) - 1 for corner in row] for row in _rows(neutral, "f")]
    triangles = np.array([(each[0], each[i], each[i + 1]) for each in polygons for i in range(1, len(each) - 1)])
    return {
        "mean": mean,
        "identity": modes(sorted(path.stem for path in folder.glob("identity*.obj"))[:_IDENTITIES]),
        "expression": modes(index["expressions"]),
        "mode_scale": np.array(_MODE_SCALE, np.float32),
        "expression_names": np.array(index["expressions"]),
        "triangles": triangles[triangles.max(1) < len(mean)].astype(np.uint16),
        "landmarks68": np.array(index["idx_to_landmark_verts"], np.uint16),
        "vertex_part": (np.searchsorted(list(PARTS.values()), np.arange(len(mean)), "right") - 1).astype(np.uint8),
        "part_names": np.array(list(PARTS)),
    }
