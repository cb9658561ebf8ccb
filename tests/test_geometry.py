from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facesieve.components.layout import LANDMARKS, MEAN_SHAPE, MIRRORED
from facesieve.geometry import merge as merging
from facesieve.geometry import poses as geometry
from facesieve.geometry.merge import merge, merge_poses, neighbourhoods
from facesieve.images.pyramid import Pyramid


def random_poses(rng, count, extent=500):
    return rng.uniform((0, 0, 10, -3), (extent, extent, 80, 3), (count, 4))


@pytest.mark.parametrize("seed", range(3))
def test_steps_and_frames_invert(seed):
    rng = np.random.default_rng(seed)
    start, end, points = random_poses(rng, 20), random_poses(rng, 20), rng.normal(size=(20, 3, 2))
    moved = geometry.move(start, geometry.steps_between(start, end))
    np.testing.assert_allclose(moved[:, :3], end[:, :3])
    np.testing.assert_allclose(geometry.wrap(moved[:, 3]), end[:, 3])
    np.testing.assert_allclose(geometry.to_frame(start, geometry.to_image(start, points)), points)
    np.testing.assert_allclose(geometry.poses_of(geometry.boxes_of(start), start[:, 3]), start)


def test_tilt_is_recovered_from_landmarks():
    poses = random_poses(np.random.default_rng(0), 30)
    landmarks = geometry.to_image(poses, np.tile(MEAN_SHAPE[LANDMARKS], (30, 1, 1)))
    np.testing.assert_allclose(geometry.tilts_of(landmarks), poses[:, 3], atol=1e-9)


def test_typical_face_is_its_own_mirror_image():
    np.testing.assert_allclose(MEAN_SHAPE[MIRRORED] * (-1, 1), MEAN_SHAPE)


def plain_greedy_suppression(boxes, scores, most_overlap):
    rivals = geometry.overlaps(boxes, boxes) > most_overlap
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        if not rivals[index, kept].any():
            kept.append(index)
    return kept


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(0, 400),
    extent=st.sampled_from([20, 300, 1500]),
    most_overlap=st.sampled_from([0.1, 0.3, 0.6]),
    split_from=st.sampled_from([10, 600]),
)
def test_merge_equals_plain_greedy_suppression(seed, count, extent, most_overlap, split_from):
    rng = np.random.default_rng(seed)
    boxes = geometry.boxes_of(random_poses(rng, count, extent))
    scores = rng.normal(size=count).round(1)  # with ties
    with patch.multiple(merging, _MOST_AT_ONCE=split_from, _MOST_PAIRED=32):
        assert merge(boxes, scores, most_overlap).tolist() == plain_greedy_suppression(boxes, scores, most_overlap)


def test_merging_a_crowd_equals_plain_greedy_suppression():
    rng = np.random.default_rng(0)
    boxes = geometry.boxes_of(random_poses(rng, 2500, 1500))
    scores = rng.random(2500)
    assert merge(boxes, scores, 0.3).tolist() == plain_greedy_suppression(boxes, scores, 0.3)


def test_poses_in_different_quadrants_are_rivals():
    poses = np.array([[50, 50, 30, 0], [51, 50, 30, 0.2], [50, 50, 30, np.pi]])
    assert merge_poses(poses, np.array([3.0, 2, 1]), 0.4).tolist() == [0, 2]


@pytest.mark.parametrize("seed", range(8))
def test_a_crop_shows_a_point_where_its_frame_says(seed):
    rng = np.random.default_rng(seed)
    pose = rng.uniform((180, 180, 20, -3), (220, 220, 150, 3), (1, 4))
    point = rng.uniform(-0.3, 0.3, (1, 1, 2))
    x, y = geometry.to_image(pose, point)[0, 0]
    rows, columns = np.mgrid[:401, :403] + 0.5
    image = (255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (0.1 * pose[0, 2]) ** 2)).astype(np.uint8)
    crop = Pyramid.of(image).crops(pose, 48, 1.5)[0].astype(float)
    centre = [(crop * (axis + 0.5)).sum() / crop.sum() for axis in np.mgrid[:48, :48][::-1]]
    np.testing.assert_allclose(centre, (point[0, 0] / 1.5 + 0.5) * 48, atol=0.15)


@pytest.mark.parametrize("seed", range(8))
def test_neighbourhoods_hold_every_point_once_and_do_not_overlap(seed):
    rng = np.random.default_rng(seed)
    points, most = rng.random((rng.integers(1, 900), 2)), rng.integers(20, 200)
    groups = neighbourhoods(points, most)
    assert sorted(np.concatenate(groups)) == list(range(len(points))) and max(map(len, groups)) <= most
    bounds = np.array([(*points[group].min(0), *points[group].max(0)) for group in groups])
    assert not np.triu(geometry.intersections(bounds, bounds), 1).any()
