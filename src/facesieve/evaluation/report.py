"""One self-contained HTML page: figures, curves, and the worst misses and false alarms."""

import base64
import html
from pathlib import Path

import cv2
import numpy as np

from facesieve.evaluation.evaluate import MAIN_RATE, Evaluation, table_of
from facesieve.evaluation.matching import FALSE_ALARM
from facesieve.geometry.poses import poses_of
from facesieve.images.drawing import RED, YELLOW, draw_box
from facesieve.images.files import read_page
from facesieve.images.pyramid import Pyramid
from facesieve.outputs import whole_file
from facesieve.progress import printable

_SHOWN = 24
_THUMBNAIL, _SPAN = 132, 2.4
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_STYLE = """
body {font: 15px system-ui, sans-serif; max-width: 1160px; margin: 2em auto; padding: 0 1em; color: #222}
table {border-collapse: collapse} td, th {padding: .25em .9em; border-bottom: 1px solid #ddd; text-align: right}
td:first-child, th:first-child {text-align: left} svg {width: 520px; max-width: 100%; font-size: 12px}
figure {display: inline-block; vertical-align: top; width: 132px; margin: 0 10px 10px 0}
figcaption {font-size: 12px; overflow-wrap: anywhere}
"""


def _text(value: object) -> str:
    return html.escape(printable(str(value)))


def _chart(lines: list[tuple[np.ndarray, np.ndarray]], ticks: dict[float, str], across: str, up: str) -> str:
    """Lines and ticks run from 0 to 1 on both axes."""
    parts = [f'<svg viewBox="-55 -12 480 355" role="img" aria-label="{up} against {across}">']
    for at, label in ticks.items():
        parts.append(
            f'<path d="M{400 * at:.0f} 0V300" stroke="#ddd"/>'
            f'<text x="{400 * at:.0f}" y="316" text-anchor="middle">{label}</text>'
        )
    for percent in range(0, 101, 20):
        parts.append(
            f'<path d="M0 {300 - 3 * percent}H400" stroke="#ddd"/>'
            f'<text x="-6" y="{304 - 3 * percent}" text-anchor="end">{percent}</text>'
        )
    for number, (x, y) in enumerate(lines):
        points = dict.fromkeys(f"{400 * a:.0f},{300 - 300 * b:.0f}" for a, b in zip(x.clip(0, 1), y, strict=True))
        parts.append(
            f'<polyline points="{" ".join(points)}" fill="none" '
            f'stroke-width="2" stroke="{_COLOURS[number % len(_COLOURS)]}"/>'
        )
    parts.append(f'<text x="200" y="336" text-anchor="middle">{across}</text>')
    return "".join(parts) + f'<text transform="translate(-38 150) rotate(-90)" text-anchor="middle">{up}</text></svg>'


def _figure(path: Path, box: np.ndarray, colour: tuple[int, int, int], caption: str) -> str:
    pose = poses_of(box[None], np.zeros(1))
    pixels = Pyramid(read_page(path).pixels).crops(pose, _THUMBNAIL, _SPAN)[0]
    draw_box(pixels, (box - np.tile(pose[0, :2], 2)) * _THUMBNAIL / (_SPAN * pose[0, 2]) + _THUMBNAIL / 2, colour)
    data = base64.b64encode(cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes()).decode()
    label = f"{_text(path.name)}<br>{pose[0, 2]:.0f} px, {caption}"
    picture = f'<img alt="" src="data:image/jpeg;base64,{data}">'
    return f'<figure title="{_text(path)}">{picture}<figcaption>{label}</figcaption></figure>'


def _mistakes(result: Evaluation) -> str:
    threshold = result.curve.threshold_at(MAIN_RATE)
    misses = [
        (score, truth.path, box)
        for truth, scores in zip(result.truths, result.face_scores(), strict=True)
        for score, box in zip(scores, truth.boxes, strict=True)
        if score < threshold
    ]
    misses.sort(key=lambda miss: -(miss[2][2:] - miss[2][:2]).prod())
    alarms = [
        (score, truth.path, box)
        for truth, found, outcomes in zip(result.truths, result.found, result.outcomes, strict=True)
        for score, box in zip(found.scores[outcomes == FALSE_ALARM], found.boxes[outcomes == FALSE_ALARM], strict=True)
    ]
    alarms.sort(key=lambda alarm: -alarm[0])
    missed = [
        _figure(path, box, YELLOW, f"score {score:.2f}" if np.isfinite(score) else "no box")
        for score, path, box in misses[:_SHOWN]
    ]
    false = [_figure(path, box, RED, f"score {score:.2f}") for score, path, box in alarms[:_SHOWN]]
    return (
        f"<h2>{_text(result.name)}</h2><h3>Largest of {len(misses)} misses at {MAIN_RATE} false alarms an image</h3>"
        f"{''.join(missed) or '<p>None.'}<h3>Strongest false alarms</h3>{''.join(false) or '<p>None.'}"
    )


def write_report(results: list[Evaluation], path: Path) -> None:
    header, *rows = table_of(results)
    names = "".join(
        f'<th style="color: {_COLOURS[n % len(_COLOURS)]}">{_text(name)}' for n, name in enumerate(header[1:])
    )
    table = f"<table><tr><th>{header[0]}{names}" + "".join("<tr><td>" + "<td>".join(row) for row in rows) + "</table>"
    curves = [result.curve for result in results]
    rates = np.logspace(-2, 1, 400)
    by_rate = [
        (np.linspace(0, 1, len(rates)), np.array([curve.recall_at(rate) / 100 for rate in rates])) for curve in curves
    ]
    by_recall = [(curve.hits / curve.faces, curve.hits / (curve.hits + curve.false_alarms)) for curve in curves]
    charts = _chart(by_rate, {0: "0.01", 1 / 3: "0.1", 2 / 3: "1", 1: "10"}, "false alarms an image", "recall %")
    charts += _chart(by_recall, {n / 5: str(20 * n) for n in range(6)}, "recall %", "precision %")
    page = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>facesieve evaluation</title>'
        f"<style>{_STYLE}</style>"
        f"<h1>facesieve evaluation</h1>{table}<p>{charts}</p>{''.join(map(_mistakes, results))}</html>"
    )
    with whole_file(path) as partial:
        partial.write_text(page, encoding="utf-8")
