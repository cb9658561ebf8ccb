import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from facesieve.cli.app import run
from facesieve.geometry.poses import overlaps

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "examples" / "astronaut.jpg"
FACE = np.array([178.0, 62.0, 272.0, 178.0])  # in the sample


def iou(box, other=FACE):
    return overlaps(np.array([box], float), np.array([other], float))[0, 0]


@pytest.fixture(scope="session")
def photo():
    pixels = np.array(Image.open(SAMPLE))
    pixels.flags.writeable = False
    return pixels


@pytest.fixture
def cli(capfd):
    """Runs a command; returns its status, output and errors."""

    def call(*arguments):
        status = run([str(each) for each in arguments])
        return status, *capfd.readouterr()

    return call


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(scope="session")
def labelled_set(tmp_path_factory, photo):
    """JSON-lines labels for 24 scenes, each with the sample's head somewhere on clutter."""
    folder, rng, lines = tmp_path_factory.mktemp("set"), np.random.default_rng(0), []
    for number in range(24):
        scene = np.ascontiguousarray(np.rot90(photo[260:, rng.integers(200) :][:240, :240], number))
        scale = rng.uniform(0.4, 0.8)
        head = cv2.resize(photo[20:220, 130:320], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        x, y = rng.integers(70, size=2)
        scene[y : y + head.shape[0], x : x + head.shape[1]] = head
        Image.fromarray(scene).save(folder / f"{number}.png")
        box = (FACE - (130, 20, 130, 20)) * scale + (x, y, x, y)
        lines.append(json.dumps({"image": f"{number}.png", "faces": [{"box": box.tolist()}]}))
    (folder / "labels.jsonl").write_text("\n".join(lines))
    return folder / "labels.jsonl"
