"""Retraining the coarse-to-fine paper's detector, as published, and measuring what the paper reports."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facesieve.detector import Detector
from facesieve.evaluation.evaluate import evaluate_detector
from facesieve.explaining.trace import Trace
from facesieve.images.files import read_page
from facesieve.labels import LabelledImage, read_labels
from facesieve.models.file import save_model
from facesieve.models.model import Model
from facesieve.training.papers import wavelet
from facesieve.training.papers.tables import table
from facesieve.training.papers.wavelet_examples import CELLS, DEPTH
from facesieve.training.scenes import Scenes, split
from facesieve.training.svm.bias import BIASES, biased, conserving, risks
from facesieve.training.svm.reduce import Clustering, budget, k_means, noise_clustering, reduce
from facesieve.tree.machine import KernelMachine
from facesieve.tree.scan import TreeSearch
from facesieve.tree.voting import TreeVoting

_RATE = 2.5  # false alarms an image
_NEAR_A_CELL = 4  # px of an octave
_EYE_DISTANCES = 7, 27  # px of an octave, within which a cell may answer for a face
_MOST_VECTORS = 400  # in the reduced sets that are compared
_TIMED_BLOCKS, _TIMED_RUNS = 1000, 5
_CLUSTERINGS: dict[str, Clustering] = {
    "Davé, fuzziness 1.1": noise_clustering,
    "Davé, fuzziness 2": partial(noise_clustering, fuzziness=2),
    "k-means": k_means,
}
_RISK_COLUMNS = "ρ %", "β %", "η %"


class _Rejections(NamedTuple):
    """What each level of the g-network did, over some photos."""

    blocks_alive: np.ndarray
    """Before the first level, then after each."""
    cells_judged: np.ndarray
    cells_rejected: np.ndarray
    faces_kept: np.ndarray
    """As a share."""


def _kept_faces(trace: Trace, truth: LabelledImage) -> np.ndarray:
    """(levels, faces): whether a cell at or beside the face's pose said yes."""
    left_eyes, right_eyes, *_ = truth.landmarks[~truth.ignored].swapaxes(0, 1)
    middles = (left_eyes + right_eyes) / 2
    distances = np.linalg.norm(left_eyes - right_eyes, axis=1)
    sides = {cell.level: cell.side for cell in CELLS}
    kept = np.zeros((DEPTH + 1, len(middles)), bool)
    for visit in trace.visits:
        passed = visit.margins >= 0
        pixel = 2.0 ** visit.octaves[passed, None] * visit.block / sides[0]
        reach = pixel * (sides[visit.node.level] / 2 + _NEAR_A_CELL)
        near = np.abs(visit.centres[passed, None] - middles).max(2) <= reach
        in_range = (distances > _EYE_DISTANCES[0] * pixel) & (distances < _EYE_DISTANCES[1] * pixel)
        kept[visit.node.level] |= (near & in_range).any(0)
    return kept


def _rejections(model: Model, truths: list[LabelledImage]) -> _Rejections:
    detector = Detector(model, threads=1)
    alive = np.zeros(DEPTH + 2)
    judged, rejected = np.zeros((2, DEPTH + 1))
    kept = []
    for truth in truths:
        detector.examine(read_page(truth.path), trace := Trace())
        alive[: trace.levels + 1] += trace.blocks_alive()
        for visit in trace.visits:
            judged[visit.node.level] += len(visit.margins)
            rejected[visit.node.level] += (visit.margins < 0).sum()
        kept.append(_kept_faces(trace, truth))
    return _Rejections(alive, judged, rejected, np.concatenate(kept, axis=1).mean(1))


def _table_1(networks: wavelet.Networks, counts: _Rejections) -> str:
    def vectors(network: TreeSearch, level: int) -> str:
        return f"{np.mean([len(node.machine.vectors) for node in network.nodes if node.level == level]):.0f}"

    levels = range(DEPTH + 1)
    columns = {
        "Level": levels,
        "Blocks rejected so far %": 100 - 100 * counts.blocks_alive[1:] / counts.blocks_alive[0],
        "Its own cells rejected %": 100 * counts.cells_rejected / counts.cells_judged.clip(min=1),
        "Faces kept %": 100 * counts.faces_kept,
        "Vectors in g": [vectors(networks.g, level) for level in levels],
        "Vectors in f": [vectors(networks.f, level) for level in levels],
    }
    return table(list(columns), zip(*columns.values(), strict=True))


def _microseconds_a_block(machine: KernelMachine, rows: np.ndarray) -> float:
    start = time.process_time()
    for _ in range(_TIMED_RUNS):
        machine.decision(rows)
    return 1e6 * (time.process_time() - start) / (_TIMED_RUNS * len(rows))


def _with_search(model: Model, search: TreeSearch) -> Model:
    return replace(model, fast=replace(model.fast, finder=TreeVoting(search)))


def _f_against_g(model: Model, networks: wavelet.Networks, truths: list[LabelledImage], blocks: float) -> str:
    rows = []
    for name, search in {"f": networks.f, "g": networks.g}.items():
        result = evaluate_detector(name, Detector(_with_search(model, search), threshold=0, threads=1), truths)
        curve = result.curve
        root = _microseconds_a_block(search.nodes[0].machine, networks.examples[0].negatives[:_TIMED_BLOCKS])
        false_alarms = curve.false_alarms[curve.false_alarms <= _RATE * len(truths)].max(initial=0)
        rows.append((name, curve.recall_at(_RATE), f"{false_alarms / blocks:.1e}", result.milliseconds, f"{root:.2f}"))
    recall = f"Recall % at {_RATE} false alarms an image"
    return table(("Network", recall, "False alarms a block there", "ms an image", "Root alone, µs a block"), rows)


def _risks(networks: wavelet.Networks) -> str:
    nodes = zip(networks.f.nodes, networks.g.nodes, networks.examples, strict=True)
    return table(
        ("Node's level", *_RISK_COLUMNS),
        [(f.level, *(100 * np.array(risks(g.machine, f.machine, *examples)))) for f, g, examples in nodes],
    )


def reductions(networks: wavelet.Networks) -> Iterator[str]:
    """Biases, and then clusterings, compared on plain reduced sets: two tables of means over the inner nodes."""
    inner = [(f, examples) for f, examples in zip(networks.f.nodes, networks.examples, strict=True) if f.children]

    def reduced_by(cluster: Clustering) -> list[KernelMachine]:
        machines = []
        for f, examples in inner:
            count = min(budget(len(f.machine.vectors), f.level, DEPTH), _MOST_VECTORS)
            machines.append(reduce(f.machine, count, np.concatenate([examples.faces, examples.negatives]), cluster))
        return machines

    def mean_risks(machines: list[KernelMachine], bias: str | None) -> np.ndarray:
        found = []
        for g, (f, examples) in zip(machines, inner, strict=True):
            shifted = biased(bias, g, f.machine, examples.faces) if bias else conserving(g, examples.faces, lost=0.01)
            found.append(risks(shifted, f.machine, *examples))
        return 100 * np.nanmean(found, axis=0)

    plain = {name: reduced_by(cluster) for name, cluster in _CLUSTERINGS.items()}
    as_bundled = next(iter(plain.values()))
    yield table(("Bias", *_RISK_COLUMNS), [(name, *mean_risks(as_bundled, name)) for name in BIASES])
    yield table(
        ("Clustering, keeping 99% of the training faces", *_RISK_COLUMNS),
        [(name, *mean_risks(machines, bias=None)) for name, machines in plain.items()],
    )


def study(model: Model, networks: wavelet.Networks, truths: list[LabelledImage]) -> Iterator[str]:
    """The paper's tables for one training, on some photos, in Markdown."""
    counts = _rejections(_with_search(model, networks.g), truths)
    yield _table_1(networks, counts)
    yield _f_against_g(model, networks, truths, blocks=counts.blocks_alive[0])
    yield _risks(networks)


def run(data: Path, output: Path) -> Iterator[str]:
    """Write the model into `output`, and yield the report in Markdown."""

    def training_set(name: str) -> list[LabelledImage]:
        return read_labels(data / "train" / name / "labels.jsonl")

    olivetti = training_set("olivetti")
    backgrounds = split(training_set("backgrounds"))
    cmu = read_labels(data / "test" / "cmu" / "truth.jsonl")

    # It rejects so little that it takes seconds an image, so it is measured on every third.
    networks = wavelet.fit_networks(Scenes(olivetti), Scenes(backgrounds.training), wavelet.PUBLISHED, seed=0)
    model = wavelet.as_model(networks.g)
    save_model(model, output / "wavelet-as-published.facesieve")
    yield f"## As published, on {len(cmu[::3])} images of CMU+MIT"
    yield from study(model, networks, cmu[::3])
    yield from reductions(networks)
