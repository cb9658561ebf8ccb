import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from facesieve.labels import LabelledFace, LabelledImage
from facesieve.models.file import load_model
from facesieve.training.learned import schedule
from recipes import wavelet
from recipes.default import opinions, plan, screening
from recipes.default.fusion import Fusion, label
from recipes.default.labellers import Detections
from recipes.default.marks import READERS, Marks
from recipes.default.opinions import Opinions, Panel, Pass
from recipes.default.photos import Photo
from recipes.default.sources import Source, fetch, read_sources

FUSION = Fusion(weights=np.array([6.0, 2, 2, 5]), offset=-4)
LABELS = Path(opinions.__file__).with_name("labels")


def test_every_source_is_pinned_credited_and_labelled():
    for source in read_sources().values():
        assert len(source.commit) == 40 and source.credit and source.terms and source.marks in READERS
        assert (LABELS / f"{source.name}.npz").exists() == bool(source.photos)
    assert sum(path.stat().st_size for path in LABELS.iterdir()) < 15e6


def test_the_bundled_model_says_that_it_came_from_this_recipe():
    recipe = load_model("default").recipe
    assert [step["step"] for step in recipe["schedule"]] == [step["step"] for step in schedule.described(plan.SCHEDULE)]
    assert recipe["effort"] == 1 and recipe["sources"].keys() == read_sources().keys()


@pytest.mark.parametrize("from_clones", [False, True])
def test_fetch_takes_the_pinned_commit_and_only_its_paths(tmp_path, from_clones):
    repository = tmp_path / "owner+name"

    def git(*arguments):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
        return subprocess.check_output(["git", "-C", repository, *identity, *arguments], text=True).strip()

    (repository / "photos").mkdir(parents=True)
    git("init", "-q")
    for text in "pinned", "later":
        (repository / "photos" / "a.jpg").write_text(text)
        (repository / "other.txt").write_text(text)
        git("add", ".")
        git("commit", "-qm", text)
    address = "nowhere/owner/name" if from_clones else repository.as_uri()
    source = Source("set", address, git("rev-parse", "HEAD~"), paths=["photos"], credit="", terms="")
    fetch(source, tmp_path / "out", tmp_path if from_clones else None)
    assert {path.name: path.read_text() for path in (tmp_path / "out").rglob("*.*")} == {"a.jpg": "pinned"}


def test_screening_finds_mirrored_rescaled_and_squashed_copies(tmp_path):
    coffee = data.coffee()
    pictures = {
        "protected": coffee,
        "mirrored": coffee[:, ::-1],
        "squashed": cv2.resize(coffee, (200, 200), interpolation=cv2.INTER_AREA),
        "darker": coffee // 2,
        "another": data.rocket(),
        "blank": np.zeros_like(coffee),
    }
    paths = [tmp_path / f"{name}.jpg" for name in pictures]
    for path, pixels in zip(paths, pictures.values(), strict=True):
        Image.fromarray(pixels).save(path)
    small = screening.thumbnails(paths, tmp_path / "cache.npz")
    assert screening.copies(small[1:], protected=small[:1]).tolist() == [True, True, True, False, False]


def bright_square(rgb):
    rows, columns = (rgb[..., 0] > 127).nonzero()
    box = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], float)
    points = box[:, None, :2] + np.array([(0.3, 0.3), (0.7, 0.3), (0.5, 0.5), (0.3, 0.8), (0.7, 0.8)]) * np.ptp(rows)
    return Detections(box, np.array([0.7]), points)


def test_passes_at_other_scales_and_in_a_mirror_agree_and_are_saved(tmp_path):
    rgb = np.zeros((200, 300, 3), np.uint8)
    rgb[40:100, 20:80] = 255
    panel = Panel(
        (Pass(bright_square, 1, mirrored=False, box_weight=1), Pass(bright_square, 0.5, mirrored=True, box_weight=1))
    )
    opinions.save({"a.jpg": panel.judge(rgb, zoom=2, most_pixels=10**6)}, tmp_path / "set.npz")
    (found,) = opinions.load(tmp_path / "set.npz").values()
    np.testing.assert_allclose(found.boxes, [(20, 40, 80, 100)], atol=1)
    np.testing.assert_allclose(found.scores, [(0.7, 0.7)])
    np.testing.assert_allclose(found.landmarks[0, :2], [(38, 58), (62, 58)], atol=1.5)


def test_a_weak_face_counts_at_a_marked_head_and_a_stronger_one_is_suspect_elsewhere():
    boxes = np.array([(0, 0, 30, 30), (100, 0, 130, 30), (200, 0, 230, 30)], float)
    said = Opinions(boxes, np.outer([0.26, 0.33, 0.03], np.ones(4)), np.zeros((3, 5, 2)))
    marks = Marks(centres=np.array([(15.0, 15)]), sizes=np.array([35.0]), exhaustive=True)

    def ignored(marks):
        return label(Path("a.jpg"), said, marks, FUSION, prior=0, to_measure=False)[0].ignored.tolist()

    assert ignored(Marks()) == [True, False]  # the third is background
    assert ignored(marks) == [False, True]
    assert ignored(replace(marks, exhaustive=False)) == [False, False]


def test_the_wavelet_recipe_counts_only_faces_that_its_tree_answers_for():
    frontal = np.array([(30, 30), (50, 30), (40, 42), (32, 52), (48, 52)], float)
    in_profile = frontal + np.outer([0, 0, 1, 0, 0], (9, 0))
    tilted = frontal @ cv2.getRotationMatrix2D((0, 0), 30, 1)[:, :2]
    faces = [LabelledFace((20, 15, 60, 65), points5=each) for each in (frontal, in_profile, tilted, frontal / 3, None)]
    (image,) = wavelet.frontal([Photo(LabelledImage(Path("a.jpg"), faces), "wider", rank=0)])
    assert image.ignored.tolist() == [False, True, True, True, True]
