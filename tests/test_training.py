import copy
from unittest.mock import Mock, patch

import numpy as np
import pytest
import torch
from conftest import FACE, SAMPLE, iou
from PIL import Image

import facesieve
from facesieve.components.layout import LANDMARKS, MEAN_SHAPE
from facesieve.geometry.poses import boxes_of, to_image
from facesieve.labels import LabelledFace, LabelledImage
from facesieve.models.file import load_model
from facesieve.training.learned import crop_task, loop
from facesieve.training.learned.augment import shade
from facesieve.training.learned.block_task import BlockTask
from facesieve.training.learned.export import export, restore
from facesieve.training.learned.mining import hardness
from facesieve.training.learned.networks import MAP_SIDE, BlockNet, CloseNet, PartsNet, ScreenNet
from facesieve.training.learned.parts_task import PartsTask
from facesieve.training.learned.places import Places
from facesieve.training.learned.rounds import networks_of
from facesieve.training.scenes import Scenes

COVERING = "cover", "sketch", "stand_in_front", "cut_by_border"


@pytest.mark.parametrize("kind", ["default", "wavelet", "components"])
def test_each_kind_trains_from_boxes(labelled_set, tmp_path, cli, kind):
    status, out, _ = cli("train", labelled_set, "-o", tmp_path / "mine.facesieve", "--kind", kind, "--effort", "0.03")
    assert status == 0 and "before" in out and [path.name for path in tmp_path.iterdir()] == ["mine.facesieve"]
    detector = facesieve.Detector(tmp_path / "mine.facesieve")
    large = [image for image in facesieve.read_labels(labelled_set) if np.ptp(image.boxes[0, ::2]) > 55]
    hits = [any(iou(box, image.boxes[0]) > 0.5 for box in detector.detect(image.path).boxes) for image in large]
    assert np.mean(hits) > 0.5


def test_training_from_scratch_gives_a_model_that_can_be_adapted(labelled_set, tmp_path):
    model = facesieve.train(labelled_set, tmp_path / "new.facesieve", start=None, effort=0.001).model
    for network in networks_of(load_model(tmp_path / "new.facesieve")).values():
        assert network.versatile_weights.shape == network.weights.shape
        assert not np.array_equal(network.versatile_weights, network.weights)
    first = facesieve.read_labels(labelled_set)[0]
    assert iou(facesieve.detect(first.path, model=model, threshold=0).boxes[0], first.boxes[0]) > 0.4


def test_stretched_and_mirrored_crops_keep_their_labels(tmp_path):
    """A dot on the left eye of a blank picture must lie under that eye's label, or the right's in a mirror."""
    pose = np.array([[100.0, 90, 70, 0.4]])
    points = to_image(pose, MEAN_SHAPE[None, LANDMARKS])[0]
    rows, columns = np.mgrid[:200, :200] + 0.5
    dot = 255 * np.exp(-((columns - points[0, 0]) ** 2 + (rows - points[0, 1]) ** 2) / 20)
    Image.fromarray(dot.astype(np.uint8)).save(tmp_path / "dot.png")
    scenes = Scenes([LabelledImage(tmp_path / "dot.png", [LabelledFace(tuple(boxes_of(pose)[0]), points5=points)])])
    task = PartsTask(scenes, Places(np.zeros(1, int), pose, np.ones(1)), PartsNet(), 40)
    with patch.multiple(
        crop_task, degrade=Mock(), **dict.fromkeys(COVERING, lambda x, *_: np.zeros(x.shape[:3], bool))
    ):
        batch = task.sample(np.random.default_rng(0))
    for crop, labels in zip(batch["pixels"][..., 0].astype(float), batch["points"] * 48 / MAP_SIDE, strict=False):
        centre = [(crop * (axis + 0.5)).sum() / crop.sum() for axis in np.mgrid[:48, :48][::-1]]
        assert np.linalg.norm(labels[LANDMARKS[:2]] - centre, axis=1).min() < 0.25


def test_too_few_photos_are_refused(labelled_set, tmp_path):
    (tmp_path / "few.jsonl").write_text(labelled_set.read_text().splitlines()[0])
    with pytest.raises(facesieve.LabelError, match="only 1 images"):
        facesieve.train(tmp_path / "few.jsonl", tmp_path / "out", images=labelled_set.parent)


def test_an_interrupted_run_resumes_to_the_same_weights(labelled_set, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    scenes = Scenes(facesieve.read_labels(labelled_set))

    class Interrupted(BlockTask):
        calls = 0

        def reweigh(self):
            self.calls += 1
            if self.calls == 4:
                raise KeyboardInterrupt

    def run(name, task):
        torch.manual_seed(0)
        loop.optimise(net := BlockNet(), task(scenes, Places.none(), 16), 6, 1e-2, 0, tmp_path / name)
        return net.features.weight

    with pytest.raises(KeyboardInterrupt):
        run("broken.pt", Interrupted)
    assert torch.equal(run("broken.pt", BlockTask), run("whole.pt", BlockTask))


def test_eight_bit_networks_follow_the_float_ones(photo):
    model = facesieve.Detector().model
    for net, network in zip(
        (BlockNet(), ScreenNet(), CloseNet(), PartsNet()), networks_of(model).values(), strict=True
    ):
        side = getattr(net, "side", 64)
        crops = np.stack([photo[y::4, x::4][:side, :side] for y in range(0, 250, 20) for x in range(0, 250, 20)])
        restore(net, network.weights)
        for fast, plain in zip(export(net, crops)(crops), net(torch.from_numpy(crops)), strict=True):
            assert np.corrcoef(fast.ravel(), plain.detach().numpy().ravel())[0, 1] > 0.99


def test_shallow_training_leaves_the_later_layers_alone(labelled_set, tmp_path):
    net, task = BlockNet(), BlockTask(Scenes(facesieve.read_labels(labelled_set)), Places.none(), 16)
    before = copy.deepcopy(net.state_dict())
    loop.optimise(net, task, 3, 1e-2, 0, tmp_path / "shallow.pt", shallow=True)
    changed = {name.rsplit(".", 1)[0] for name, value in net.state_dict().items() if not value.equal(before[name])}
    assert changed == {"convs.0", "convs.0.norm", "features", "teacher"}


def test_a_face_that_the_screen_doubts_is_drawn_more_often():
    scenes = Scenes([LabelledImage(SAMPLE, [LabelledFace(tuple(FACE)), LabelledFace(tuple(FACE + 230))])])
    scenes.hardness = hardness(facesieve.Detector().model.verifier.screen, scenes, 0)
    easy, hard = scenes.face_weights()
    assert scenes.hardness[0] < 0.05 and hard > 2.5 * easy


def test_a_shadow_leaves_one_side_of_the_face_lit_or_dims_it_without_erasing_it():
    crops = np.full((400, 48, 48, 3), 200, np.uint8)
    shade(crops, np.tile([24.0, 24, 28], (400, 1)), np.random.default_rng(0))
    faces = crops[crops.min((1, 2, 3)) < 200, 10:38, 10:38]
    lit, darkest = faces.max((1, 2, 3)) > 180, faces.min((1, 2, 3))
    assert lit.sum() > 5 and (~lit).sum() > 5
    assert (darkest < 130).all() and (darkest[~lit] >= 50).all()
