"""Recall and time beside the peers, on one thread.

python benchmarks/accuracy.py DATA PEERS [PLOT.png]
"""

import sys
from dataclasses import replace

import cv2
import numpy as np
from harness import held_out, measure, ours, race, resized, scrfd, show, test_set, yunet
from matplotlib.figure import Figure

from facesieve.geometry.poses import boxes_of, poses_of

RATES = 0.1, 0.5, 2.5  # false alarms an image


def turned(images):
    """Each image at a random angle on a gray canvas; the truth is a square of the same area."""
    rng = np.random.default_rng(0)
    result = []
    for truth, rgb in images:
        extent = np.array(rgb.shape[1::-1])
        matrix = cv2.getRotationMatrix2D(extent / 2, rng.uniform(-180, 180), 1)
        canvas = np.ceil(np.abs(matrix[:, :2]) @ extent).astype(int)
        matrix[:, 2] += (canvas - extent) / 2
        poses = poses_of(truth.boxes, np.zeros(len(truth.faces)))
        poses[:, :2] = poses[:, :2] @ matrix[:, :2].T + matrix[:, 2]
        faces = [replace(face, box=tuple(box)) for face, box in zip(truth.faces, boxes_of(poses, 1), strict=True)]
        result.append((replace(truth, faces=faces), cv2.warpAffine(rgb, matrix, canvas, borderValue=(128,) * 3)))
    return result


def side_by_side(title, images, finders, base):
    results = race(finders, images)
    rows = []
    for name, each in results.items():
        recalls = [each.curve.recall_at(rate) for rate in RATES]
        ratio = each.milliseconds / results[base].milliseconds
        rows.append((name, *recalls, np.mean(recalls), each.milliseconds, f"{ratio:.2f}"))
    show(title, ("Detector", *(f"Recall at {rate}" for rate in RATES), "Mean", "ms", f"Time over {base}'s"), rows)


def trade_off(sets, peers, path):
    series = {
        "facesieve, by min_face": {size: ours(min_face=size, max_tilt=45) for size in (16, 24, 32, 48, 64)},
        "YuNet-n, by shrink factor": {factor: yunet(peers, "n", factor) for factor in (1, 0.75, 0.5, 0.35, 0.25)},
    }
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, (title, images) in zip(figure.subplots(1, len(sets)), sets.items(), strict=True):
        rows = []
        for label, detectors in series.items():
            points = [
                (each.milliseconds, each.curve.recall_at(0.1))
                for each in (measure(find, images) for find in detectors.values())
            ]
            axes.plot(*zip(*points, strict=True), "o-", label=label)
            for setting, point in zip(detectors, points, strict=True):
                axes.annotate(str(setting), point, (4, -11), textcoords="offset points", fontsize=8)
                rows.append((f"{label} {setting}", point[1], f"{point[0]:.2f}"))
        axes.set(
            title=title,
            xlabel="ms an image, one thread",
            ylabel="recall % at 0.1 false alarms an image",
            xlim=0,
            ylim=(60, 100),
        )
        axes.legend(loc="lower right")
        show(f"{title}: recall against time", ("Setting", "Recall at 0.1", "ms"), rows)
    figure.savefig(path, dpi=90)


def defaults(data, fddb):
    usual = ours(threshold=0.5)
    backgrounds = held_out(data, "backgrounds")
    alarms = sum(len(usual(rgb).scores) for _, rgb in backgrounds)
    megapixels = sum(rgb.size for _, rgb in backgrounds) / 3e6
    at_default = measure(usual, fddb).curve
    swapped = measure(ours(), [(truth, rgb[..., ::-1]) for truth, rgb in fddb]).curve
    rows = [
        ("FDDB recall at threshold 0.5", at_default.recall_at(np.inf)),
        ("its false alarms an image", f"{at_default.false_alarms[-1] / at_default.images:.3f}"),
        ("detections on held-out backgrounds", f"{alarms} in {megapixels:.1f} megapixels"),
        ("FDDB recall at 0.1, BGR by mistake", swapped.recall_at(0.1)),
    ]
    show("Defaults", ("Measure", "Value"), rows)


def main(data, peers, plot=None):
    fddb = test_set(data, "fddb")
    cmu = test_set(data, "cmu")
    upright = {"facesieve, max_tilt=45": ours(max_tilt=45)}
    usual = upright | {"facesieve": ours(), "facesieve, thorough": ours(thorough=True)}
    full_size = {"yunet-n": yunet(peers), "scrfd-2.5g": scrfd(peers)}
    for title, images in {"FDDB": fddb, "CMU+MIT": cmu}.items():
        side_by_side(title, images, usual | {"yunet-n@0.75": yunet(peers, shrink=0.75)} | full_size, "yunet-n@0.75")
    small = {
        "facesieve, min_face=12, max_tilt=45": ours(min_face=12, max_tilt=45),
        "facesieve, thorough, max_tilt=45": ours(thorough=True, max_tilt=45),
    }
    side_by_side("Crowds", test_set(data, "crowds"), small | full_size, "yunet-n")
    halved = {"yunet-n@0.5": yunet(peers, shrink=0.5), "scrfd-2.5g@0.5": scrfd(peers, shrink=0.5)}
    scenes = [
        (truth.ignoring_faces_under(24), rgb) for truth, rgb in resized(held_out(data, "wider", smallest=0), 1024)
    ]
    side_by_side("Held-out WIDER at 1024 px, faces from 24 px", scenes, upright | halved, "yunet-n@0.5")
    any_tilt = {"facesieve": ours(), "yunet-n": yunet(peers)}
    side_by_side("CMU rotated", test_set(data, "cmu-rotated"), any_tilt, "yunet-n")
    side_by_side("FDDB turned at random", turned(fddb), any_tilt, "yunet-n")
    side_by_side("Held-out masked scenes, faces from 24 px", held_out(data, "occluded"), any_tilt, "yunet-n")
    defaults(data, fddb)
    if plot:
        trade_off({"FDDB": fddb, "CMU+MIT": cmu}, peers, plot)


if __name__ == "__main__":
    main(*sys.argv[1:])
