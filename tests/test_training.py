import numpy as np
import pytest
import torch
from conftest import iou

import facesieve
from facesieve.training.learned import loop
from facesieve.training.learned.block_task import BlockTask
from facesieve.training.learned.export import export, restore
from facesieve.training.learned.networks import BlockNet, ScreenNet, VerifyNet
from facesieve.training.learned.places import Places
from facesieve.training.scenes import Scenes


@pytest.mark.parametrize("kind", ["default", "wavelet", "components"])
def test_each_kind_trains_from_boxes(labelled_set, tmp_path, cli, kind):
    status, out, _ = cli("train", labelled_set, "-o", tmp_path / "mine.facesieve", "--kind", kind, "--effort", "0.03")
    assert status == 0 and "before" in out and [path.name for path in tmp_path.iterdir()] == ["mine.facesieve"]
    detector = facesieve.Detector(tmp_path / "mine.facesieve")
    large = [image for image in facesieve.read_labels(labelled_set) if np.ptp(image.boxes[0, ::2]) > 55]
    hits = [any(iou(box, image.boxes[0]) > 0.5 for box in detector.detect(image.path).boxes) for image in large]
    assert np.mean(hits) > 0.5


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
    networks = model.search.features.network, model.verifier.screen.network, model.verifier.close.network
    for net, network, side in zip((BlockNet(), ScreenNet(), VerifyNet()), networks, (64, 32, 48), strict=True):
        crops = np.stack([photo[y::4, x::4][:side, :side] for y in range(0, 250, 20) for x in range(0, 250, 20)])
        restore(net, network)
        for fast, plain in zip(export(net, crops)(crops), net(torch.from_numpy(crops)), strict=True):
            assert np.corrcoef(fast.ravel(), plain.detach().numpy().ravel())[0, 1] > 0.99
