"""The renderer and the two papers' studies, at a tiny size, on a made-up head."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation
from skimage import data

import facesieve
from facesieve.components.layout import COMPONENTS, EYES
from facesieve.training.heads.fitting import head_poses_of
from facesieve.training.heads.mesh import Head
from facesieve.training.heads.render import Conditions, Renderer
from facesieve.training.papers import components_study, wavelet, wavelet_study
from facesieve.training.scenes import Scenes


def on_ellipse(centre, axes, start, end, count):
    angles = np.radians(np.linspace(start, end, count))
    return centre + axes * np.column_stack([np.cos(angles), np.sin(angles)])


def typical_points():
    """The 68 points of a face, in centimetres with y up."""
    sides = (-3.1, 3.1)
    return np.concatenate(
        [
            on_ellipse((0, 2), (7, 10), 180, 360, 17),
            *(on_ellipse((x, 3.4), (2, 0.8), 180, 0, 5) for x in sides),
            np.linspace((0, 2.4), (0, -1.2), 4),
            np.linspace((-1.4, -2), (1.4, -2), 5),
            *(on_ellipse((x, 2.1), (1.3, 0.5), 180, -120, 6) for x in sides),
            on_ellipse((0, -4.3), (2.6, 0.9), 180, -150, 12),
            on_ellipse((0, -4.3), (2, 0.1), 180, -135, 8),
        ]
    )


@pytest.fixture(scope="module")
def head_file(tmp_path_factory):
    """Half an egg with a nose."""
    grid = np.mgrid[-8:8:0.25, -10:11:0.25].reshape(2, -1).T
    flat = np.concatenate([typical_points(), grid[np.hypot(*(grid / (8, 11)).T) < 1]])
    x, y = flat.T
    depth = 8 * np.sqrt((1 - (x / 8) ** 2 - (y / 11) ** 2).clip(min=0)) + 2 * np.exp(-(x**2) - (y + 1) ** 2 / 4)
    parts = sum(number * (np.hypot(x - centre, y - 2.1) < 0.7) for number, centre in ((1, -3.1), (2, 3.1)))
    mean = np.column_stack([flat, depth - 2 * np.abs(np.abs(x) - 3.1) * (parts > 0)]).astype(np.float32)
    path = tmp_path_factory.mktemp("data") / "heads" / "ict_facekit.npz"
    path.parent.mkdir()
    np.savez(
        path,
        mean=mean,
        identity=0.04 * np.eye(3)[:, :, None] * mean.T,
        expression=np.zeros((1, *mean.T.shape)),
        mode_scale=1.0,
        expression_names=["jawOpen"],
        triangles=Delaunay(flat).simplices,
        landmarks68=np.arange(68),
        vertex_part=parts,
        part_names=["face", "iris_L", "iris_R"],
    )
    return path


def test_a_render_has_its_eyes_where_its_labels_say(head_file):
    renderer = Renderer(head_file)
    rng = np.random.default_rng(0)
    turned = Conditions(yaw=20, pitch=10, roll=25, least_ambient=0.6, blur=0, noise=0)
    for _ in range(5):
        rgb, components = renderer.portrait(renderer.person(rng, tone=0), 200, 150, turned, rng)
        columns, rows = components.astype(int).T
        brightness = rgb[rows, columns].mean(1)
        assert brightness[EYES].max() < 0.7 * brightness[COMPONENTS.index("left_cheek")]


@pytest.mark.parametrize(("yaw", "pitch", "tilt"), [(25, 0, 0), (-30, 0, 50), (0, 15, 0), (0, -20, -120)])
def test_the_fitted_head_is_turned_right_and_up_for_positive_angles(head_file, yaw, pitch, tilt):
    head = Head.load(head_file)
    points = Rotation.from_euler("yxz", [yaw, -pitch, tilt], degrees=True).apply(head.mean[:68])
    if not tilt:  # the nose swings the way that the face turns
        assert np.sign((points - head.mean[:68])[30, :2] @ (yaw, pitch)) == 1
    fitted = head_poses_of(300 + 9 * points[None, :, :2] * (1, -1), head)
    np.testing.assert_allclose(np.degrees(fitted[0]), (yaw, pitch), atol=1.5)


def test_the_component_study_writes_a_model_and_its_tables(head_file, labelled_set, tmp_path):
    root = head_file.parent.parent
    backgrounds = root / "train" / "backgrounds"
    backgrounds.mkdir(parents=True)
    names = "brick", "grass", "gravel", "moon", "page", "text"
    for name in names:
        Image.fromarray(getattr(data, name)()[:120, :120]).save(backgrounds / f"{name}.png")
    (backgrounds / "labels.jsonl").write_text(
        "\n".join(json.dumps({"image": f"{name}.png", "faces": []}) for name in names)
    )
    (root / "test" / "landmarks").mkdir(parents=True)
    lines = [json.loads(line) for line in labelled_set.read_text().splitlines()[:2]]
    lines = [line | {"image": str(labelled_set.with_name(line["image"]))} for line in lines]
    (root / "test" / "landmarks" / "truth.jsonl").write_text("\n".join(map(json.dumps, lines)))

    _, variants, *_ = components_study.run(root, tmp_path, effort=0.02)
    template = next(row for row in variants.splitlines() if "template" in row).split("|")
    assert float(template[2]) > 0.7  # its AUC on renders
    assert (tmp_path / "components-roc.png").exists() and facesieve.Detector(tmp_path / "components.facesieve")


def test_the_coarse_to_fine_study_counts_fewer_blocks_at_each_level(labelled_set):
    images = facesieve.read_labels(labelled_set)
    scenes = Scenes(images)
    recipe = replace(wavelet.BUNDLED, faces=100, negatives=100, refining_faces=0, background_pixels=3e5)
    networks = wavelet.fit_networks(scenes, scenes, recipe, seed=0)
    rejections, speeds, _ = wavelet_study.study(wavelet.as_model(networks.g), networks, images[:8])
    rejected = [float(row.split("|")[2]) for row in rejections.splitlines()[2:]]
    assert rejected == sorted(rejected) and rejected[0] > 0 and rejected[-1] > 90
    assert float(speeds.splitlines()[-1].split("|")[2]) > 60  # g's recall
    biases, clusterings = wavelet_study.reductions(networks)
    assert "sigma3" in biases and "k-means" in clusterings
