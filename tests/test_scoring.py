from dataclasses import replace

import cv2
import numpy as np
import pytest
from conftest import FACE
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from test_detect_job import write_clip

import facesieve
from facesieve.components.findings import Findings
from facesieve.geometry.poses import boxes_of
from facesieve.jobs import covering
from facesieve.models.scoring import CONTEXT, Scoring, context_of

SCORING = Scoring({"logit": 1.0}, offset=0, context_weights={"own": 1, "company": 1, "inside": -2, "around": -2})


def test_context_tells_company_from_nesting():
    poses = np.array([(100, 100, 40, 0), (150, 100, 40, 0), (104, 100, 12, np.pi), (5000, 100, 40, 0)], float)
    context = dict(zip(CONTEXT, context_of(poses, np.full(4, 9.0)).T, strict=True))
    np.testing.assert_allclose(context["company"], np.log([2, 2, 1, 1]), atol=0.02)
    np.testing.assert_allclose(
        [context[name] for name in ("inside", "around", "turned")], np.eye(4)[[2, 0, 2]], atol=1e-3
    )
    assert not context["dwarfs"].any()
    poses[2, 2] = 9
    np.testing.assert_allclose(context_of(poses, np.full(4, 9.0))[:, CONTEXT.index("dwarfs")], [1, 0, 0, 0], atol=1e-3)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), count=st.integers(0, 700), gain=st.floats(0.1, 5), offset=st.floats(-5, 5))
def test_rescaling_keeps_the_ranking(seed, count, gain, offset):
    rng = np.random.default_rng(seed)
    poses = rng.uniform((0, 0, 10, -3), (900, 900, 60, 3), (count, 4))
    findings = Findings.of_boxes(poses, boxes_of(poses), rng.normal(size=(count, 1)))
    for scoring in SCORING, replace(SCORING, context_weights={}):
        before, after = (
            each.rank(findings, findings.boxes, ("logit",)) for each in (scoring, scoring.rescaled(gain, offset))
        )
        assert before.rows.tolist() == after.rows.tolist() and (np.diff(before.logits) <= 0).all()
        np.testing.assert_allclose(after.logits, gain * before.logits + offset, atol=1e-9)


def test_a_weak_score_buys_only_a_small_cover():
    boxes = np.array([(0, 0, 14, 18), (0, 0, 300, 400)], float)
    tiny, huge = covering.thresholds_of(boxes, 640 * 480, covering.THRESHOLD)
    assert tiny < covering.THRESHOLD and huge == 0.5
    assert covering.thresholds_of(boxes, 640 * 480, 0.2).tolist() == [0.2, 0.2]


def test_a_face_larger_than_the_frame_is_hidden(photo):
    close_up = cv2.resize(photo[90:155, 200:250], None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC)
    assert (facesieve.blur(close_up, method="fill") != close_up).any(2).mean() > 0.8


@pytest.mark.parametrize("contrast", [0.3, 0.15, 0.08])
def test_a_face_in_a_faded_print_is_found(photo, contrast):
    faded = ((photo.mean(2, keepdims=True) * contrast + 150) * (1.05, 0.92, 0.72)).astype(np.uint8)
    np.testing.assert_allclose(facesieve.detect(faded).boxes, [FACE], atol=15)


def test_yaw_changes_sign_in_a_mirror_and_not_with_the_tilt():
    from skimage import data

    cameraman = data.camera()  # he faces image-right
    plain, mirrored, upside_down = (
        facesieve.detect(each, thorough=True)[0] for each in (cameraman, cameraman[:, ::-1], cameraman[::-1, ::-1])
    )
    assert plain.yaws[0] > 25 and mirrored.yaws[0] < -25 and upside_down.yaws[0] > 25


@pytest.mark.parametrize("scale", [0.4, 1, 2])
def test_sharpness_falls_with_any_blur(photo, scale):
    sharp = cv2.resize(photo[:260, 100:360], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    copies = [sharp, *(cv2.GaussianBlur(sharp, (0, 0), sigma) for sigma in (0.8, 1.5))]
    values = [facesieve.detect(each).sharpness[0] for each in copies]
    assert 1 > values[0] > values[1] > values[2] > 0 and values[2] < 0.3
    assert facesieve.detect(cv2.blur(sharp, (7, 1))).sharpness[0] < values[0]


def test_a_blank_picture_gets_no_cover_as_a_photo_or_a_clip(tmp_path):
    gray = np.full((240, 400, 3), 128, np.uint8)  # the hardest: it is the gray that stands for the outside
    Image.fromarray(gray).save(tmp_path / "gray.png")
    write_clip(tmp_path / "gray.mp4", gray, count=30)
    assert [outcome.faces for outcome in facesieve.blur_files(tmp_path, tmp_path / "out")] == [0, 0]
