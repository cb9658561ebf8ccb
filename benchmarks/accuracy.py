"""Recall and time beside the peers, on one thread.

python benchmarks/accuracy.py DATA YUNET_FOLDER [PLOT.png]
"""

import sys
from dataclasses import replace

import cv2
import numpy as np
from harness import haar, held_out, measure, ours, show, test_set, yunet
from matplotlib.figure import Figure

from facesieve.geometry.poses import areas_of, boxes_of, poses_of


def turned(images):
    """Each image at a random angle on a gray canvas; the truth is a square of the same area."""
    rng, result = np.random.default_rng(0), []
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


def side_by_side(title, images, detectors):
    results = {name: measure(find, images) for name, find in detectors.items()}
    base = results["yunet-n"].milliseconds
    rows = [
        (
            name,
            each.curve.recall_at(0.1),
            each.curve.recall_at(2.5),
            f"{each.milliseconds:.2f}",
            f"{each.milliseconds / base:.2f}",
        )
        for name, each in results.items()
    ]
    show(title, ("Detector", "Recall at 0.1", "Recall at 2.5", "ms", "Time over yunet-n's"), rows)
    return results


def by_kind(images, results):
    """Recall on the hard kinds of face, each defined by a measurement of the labelled box."""
    measures = []
    for truth, rgb in images:
        for box, points in zip(truth.boxes, truth.landmarks, strict=True):
            left, top, right, bottom = box.clip(min=0).astype(int)
            gray = cv2.resize(
                cv2.cvtColor(rgb[top : bottom + 1, left : right + 1], cv2.COLOR_RGB2GRAY),
                (32, 32),
                interpolation=cv2.INTER_AREA,
            )
            size, sharpness = areas_of(box) ** 0.5, cv2.Laplacian(gray, cv2.CV_32F).std() / (gray.std() + 1)
            measures.append(
                (size, np.linalg.norm(points[0] - points[1]) / size, sharpness, gray.mean(), len(truth.faces))
            )
    size, eyes, sharpness, brightness, company = np.array(measures).T
    kinds = {
        "24 to 32 px": size < 32,
        "profile": eyes < 0.25,
        "blurred": sharpness < 0.5,
        "dark": brightness < 60,
        "crowded": company >= 8,
    }
    scores = {name: np.concatenate(each.face_scores()) for name, each in results.items()}
    counted = ~np.isnan(scores["yunet-n"])
    hits = {name: scores[name] >= each.curve.threshold_at(0.1) for name, each in results.items()}
    rows = [
        (kind, str((chosen & counted).sum()), *(100 * hit[chosen & counted].mean() for hit in hits.values()))
        for kind, chosen in kinds.items()
    ]
    show("Held-out WIDER by kind of face, recall at 0.1", ("Kind", "Faces", *results), rows)


def trade_off(sets, peers, path):
    series = {
        "facesieve, by min_face": {size: ours(min_face=size) for size in (16, 20, 24, 32, 48, 64)},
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


def main(data, peers, plot=None):
    sets = {"FDDB": test_set(data, "fddb"), "CMU+MIT": test_set(data, "cmu")}
    main_two = {"facesieve": ours(), "yunet-n": yunet(peers)}
    others = {
        "yunet-n@0.75": yunet(peers, "n", 0.75),
        "yunet-s": yunet(peers, "s"),
        "wavelet": ours("wavelet"),
        "haar": haar(),
    }
    for title, images in sets.items():
        side_by_side(title, images, main_two | others)
    any_tilt = main_two | {"facesieve": ours(max_tilt=180)}
    side_by_side("CMU rotated, max_tilt=180", test_set(data, "cmu-rotated"), any_tilt)
    side_by_side("FDDB turned at random, max_tilt=180", turned(sets["FDDB"]), any_tilt)
    wider = held_out(data, "wider")
    by_kind(wider, side_by_side("Held-out WIDER, faces from 24 px", wider, main_two))
    side_by_side(
        "Held-out WIDER, faces from 12 px", held_out(data, "wider", 12), main_two | {"facesieve": ours(min_face=12)}
    )
    side_by_side("Held-out masked scenes, faces from 24 px", held_out(data, "occluded"), main_two)

    usual, backgrounds = ours(threshold=0.5), held_out(data, "backgrounds")
    alarms, megapixels = (
        sum(len(usual(rgb).scores) for _, rgb in backgrounds),
        sum(rgb.size for _, rgb in backgrounds) / 3e6,
    )
    at_default = measure(usual, sets["FDDB"]).curve
    rows = [
        ("FDDB recall at threshold 0.5", at_default.recall_at(np.inf)),
        ("its false alarms an image", f"{at_default.false_alarms[-1] / at_default.images:.3f}"),
        ("detections on held-out backgrounds", f"{alarms} in {megapixels:.1f} megapixels"),
        (
            "FDDB recall at 0.1, BGR by mistake",
            measure(lambda rgb: main_two["facesieve"](rgb[..., ::-1]), sets["FDDB"]).curve.recall_at(0.1),
        ),
    ]
    cautious = ours(threshold=0.1, min_face=12, max_tilt=180)
    covers = sum(len(cautious(rgb).scores) for _, rgb in backgrounds)
    rows.append(("FDDB recall at blur's defaults", measure(cautious, sets["FDDB"]).curve.recall_at(np.inf)))
    rows.append(("blur's covers a megapixel of those backgrounds", covers / megapixels))
    show("Defaults", ("Measure", "Value"), rows)
    if plot:
        trade_off(sets, peers, plot)


if __name__ == "__main__":
    main(*sys.argv[1:])
