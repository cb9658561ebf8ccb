"""Retraining the coarse-to-fine paper's detector, as published and as bundled, and measuring what the paper reports."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from facesieve.detector import Detector
from facesieve.evaluation.evaluate import evaluate_detector
from facesieve.evaluation.trace import Trace
from facesieve.images.files import read_page
from facesieve.images.pyramid import Pyramid
from facesieve.labels import LabelledImage, read_labels
from facesieve.models.file import save_model
from facesieve.models.model import Model
from facesieve.training.calibration import FALSE_ALARMS, calibrate
from facesieve.training.papers import wavelet
from facesieve.training.papers.tables import table
from facesieve.training.scenes import Scenes, split
from facesieve.training.svm.bias import BIASES, biased, conserving, risks
from facesieve.training.svm.reduce import Clustering, budget, k_means, noise_clustering, reduce
from facesieve.tree.machine import KernelMachine
from facesieve.tree.scan import TreeSearch

_RATE = 2.5
_CLUSTERINGS: dict[str, Clustering] = {
    "Davé, fuzziness 1.1": noise_clustering,
    "Davé, fuzziness 2": partial(noise_clustering, fuzziness=2),
    "k-means": k_means,
}


def _kept_faces(trace: Trace, truth: LabelledImage, scale: float) -> np.ndarray:
    """(levels, faces): whether a cell at or beside the face's pose said yes."""
    eyes = truth.landmarks[~truth.ignored, :2]
    middles, distances = eyes.mean(1), np.linalg.norm(eyes[:, 0] - eyes[:, 1], axis=1)
    kept = np.zeros((wavelet.DEPTH + 1, len(eyes)), bool)
    for node, octaves, centres, margins in trace.visits:
        pixel = 2.0 ** octaves[margins >= 0, None] / scale
        near = np.abs(centres[margins >= 0, None] - middles).max(2) <= pixel * ((16 >> min(node.level, 3)) / 2 + 4)
        kept[node.level] |= (near & (distances > 7 * pixel) & (distances < 27 * pixel)).any(0)
    return kept


def _table_1(model: Model, networks: wavelet.Networks, truths: list[LabelledImage]) -> tuple[str, int]:
    """The paper's Table 1, and how many blocks were visited."""
    search, levels = networks.g, wavelet.DEPTH + 1
    scale, alive, cells, kept = search.smallest_face / model.min_face, np.zeros(levels + 1), np.zeros((levels, 2)), []
    for truth in truths:
        trace = Trace()
        search.scan(Pyramid(read_page(truth.path).pixels), model.min_face, model.max_tilt, watch=trace.add)
        alive[: trace.levels + 1] += trace.blocks_alive(search.features.block / scale)
        for visit in trace.visits:
            cells[visit.node.level] += (visit.margins < 0).sum(), len(visit.margins)
        kept.append(_kept_faces(trace, truth, scale))

    def vectors(network: TreeSearch, level: int) -> str:
        return f"{np.mean([len(node.machine.vectors) for node in network.nodes if node.level == level]):.0f}"

    found = np.concatenate(kept, axis=1).mean(1)
    rows = [
        (
            level,
            100 - 100 * alive[level + 1] / alive[0],
            100 * cells[level, 0] / cells[level, 1],
            100 * found[level],
            vectors(networks.g, level),
            vectors(networks.f, level),
        )
        for level in range(levels)
    ]
    header = (
        "Level",
        "Blocks rejected so far %",
        "Its own cells rejected %",
        "Faces kept %",
        "Vectors in g",
        "Vectors in f",
    )
    return table(header, rows), int(alive[0])


def _microseconds_a_block(machine: KernelMachine, rows: np.ndarray) -> float:
    start = time.process_time()
    for _ in range(5):
        machine.decision(rows[:1000])
    return 1e6 * (time.process_time() - start) / (5 * len(rows[:1000]))


def _f_against_g(model: Model, networks: wavelet.Networks, cmu: list[LabelledImage], blocks: int) -> str:
    rows = []
    for name, search in (("f", networks.f), ("g", networks.g)):
        result = evaluate_detector(name, Detector(replace(model, search=search), threshold=0, threads=1), cmu)
        curve, root = result.curve, _microseconds_a_block(search.nodes[0].machine, networks.examples[0].negatives)
        false_alarms = curve.false_alarms[curve.false_alarms <= _RATE * len(cmu)].max(initial=0)
        rows.append((name, curve.recall_at(_RATE), f"{false_alarms / blocks:.1e}", result.milliseconds, f"{root:.2f}"))
    return table(
        (
            "Network",
            "Recall % at 2.5 false alarms an image",
            "False alarms a block there",
            "ms an image",
            "Root alone, µs a block",
        ),
        rows,
    )


def _reductions(networks: wavelet.Networks) -> Iterator[str]:
    """Each node's risks; then biases and clusterings compared on plain reduced sets, as means over the inner nodes."""
    nodes = list(zip(networks.f.nodes, networks.g.nodes, networks.examples, strict=True))
    yield table(
        ("Node's level", "ρ %", "β %", "η %"),
        [(f.level, *(100 * np.array(risks(g.machine, f.machine, *data)))) for f, g, data in nodes],
    )
    inner = [
        (f.machine, budget(len(f.machine.vectors), f.level, wavelet.DEPTH), data) for f, _, data in nodes if f.children
    ]
    plain = {
        name: [reduce(full, min(count, 400), np.concatenate(data[:2]), cluster) for full, count, data in inner]
        for name, cluster in _CLUSTERINGS.items()
    }

    def mean_risks(machines: list[KernelMachine]) -> np.ndarray:
        return 100 * np.nanmean(
            [risks(machine, full, *data) for machine, (full, _, data) in zip(machines, inner, strict=True)], axis=0
        )

    pairs = list(zip(next(iter(plain.values())), inner, strict=True))
    yield table(
        ("Bias", "ρ %", "β %", "η %"),
        [(name, *mean_risks([biased(name, g, f, data.faces) for g, (f, _, data) in pairs])) for name in BIASES],
    )
    yield table(
        ("Clustering, keeping 99% of the training faces", "ρ %", "β %", "η %"),
        [
            (
                name,
                *mean_risks([conserving(g, data.faces, 0.01) for g, (_, _, data) in zip(machines, inner, strict=True)]),
            )
            for name, machines in plain.items()
        ],
    )


def run(data: Path, output: Path) -> Iterator[str]:
    """Write both models into `output`, and yield the report in Markdown."""
    names = "olivetti", "wider", "cuhk-aflw", "helen-lfpw", "backgrounds"
    sets = {name: read_labels(data / "train" / name / "labels.jsonl") for name in names}
    (wider, held_wider), (backgrounds, held_backgrounds) = split(sets["wider"]), split(sets["backgrounds"])
    held_back = Scenes(held_wider[::2] + held_backgrounds[::2])
    cmu, fddb = (read_labels(data / "test" / name / "truth.jsonl") for name in ("cmu", "fddb"))
    many_faces = (
        sets["olivetti"] + wider + sets["cuhk-aflw"][::2] + sets["helen-lfpw"]
    )  # the last, clear ones set the biases

    def study(name: str, model: Model, networks: wavelet.Networks, images: list[LabelledImage]) -> Iterator[str]:
        save_model(model, output / f"{name}.facesieve")
        first, blocks = _table_1(model, networks, images)
        yield from (
            f"## {name}, on {len(images)} images of CMU+MIT",
            first,
            _f_against_g(model, networks, images, blocks),
        )
        yield from _reductions(networks)

    networks = wavelet.fit_networks(Scenes(many_faces), Scenes(backgrounds + wider[::2]), wavelet.BUNDLED, seed=0)
    model = calibrate(wavelet.as_model(networks.g), held_back, FALSE_ALARMS["wavelet"])
    model = replace(
        model, recipe={"kind": "wavelet", "seed": 0, "face_images": len(many_faces), **vars(wavelet.BUNDLED)}
    )
    yield from study("wavelet", model, networks, cmu)
    curve = evaluate_detector("wavelet", Detector(model, threshold=0, threads=1), fddb).curve
    yield table(("False alarms an image", "Recall % on FDDB"), [(rate, curve.recall_at(rate)) for rate in (0.1, _RATE)])

    # This one rejects so little that it takes seconds an image, so it is measured on every third.
    networks = wavelet.fit_networks(Scenes(sets["olivetti"]), Scenes(backgrounds), wavelet.PUBLISHED, seed=0)
    yield from study("wavelet-as-published", wavelet.as_model(networks.g), networks, cmu[::3])
