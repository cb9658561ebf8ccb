"""The component SVMs, their readouts and the constellation, on the close look's features."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from facesieve.components.verifier import LearnedVerifier, Look, unpack_cells
from facesieve.training.learned.crop_task import CropTask
from facesieve.training.learned.networks import MAP_SIDE, VerifyNet
from facesieve.training.svm.constellation import fit_constellation, with_best_pull, with_weights
from facesieve.training.svm.fit import fit_linear_map, fit_linear_svm

_NEGATIVES_A_FACE = 12
_READOUT_FACES = 30_000


def fit_verifier(
    screen: Look, least_screen_logit: float, close: Look, net: VerifyNet, task: CropTask, seed: int
) -> LearnedVerifier:
    """Fit on faces whose components are all known. As in the paper, the negatives are the rest of the face."""
    rng, cells, points = np.random.default_rng(seed), [], []
    for _ in range(5000 // task.faces):
        batch = task.sample(rng)
        known = (batch["point_trust"] > 0).all(1)
        if known.any():
            cells.append(unpack_cells(close.network(batch["pixels"][: task.faces][known])[1]))
            points.append(batch["points"][known])
    features, places = np.concatenate(cells), np.concatenate(points)
    at, faces = places.astype(int), np.arange(len(places))[:, None]

    svms = []
    for component in range(places.shape[1]):
        shape = len(places), _NEGATIVES_A_FACE, 2
        # Half anywhere, half close by, where a mistake is likeliest.
        others = np.where(
            rng.random((*shape[:2], 1)) < 0.5,
            rng.integers(MAP_SIDE, size=shape),
            at[:, [component]] + rng.integers(-2, 3, shape),
        )
        others = others.clip(0, MAP_SIDE - 1)
        away = np.abs(others + 0.5 - places[:, [component]]).max(2) > 0.9
        positives = features[faces[:, 0], at[:, component, 1], at[:, component, 0]]
        svms.append(fit_linear_svm(positives, features[faces, others[..., 1], others[..., 0]][away], cost=0.1))

    count = places.shape[1]
    taught = np.column_stack([net.teacher.weight.detach().numpy(), net.teacher.bias.detach().numpy()])
    readouts = np.ascontiguousarray(taught[count:].reshape(count, 3, -1).transpose(0, 2, 1))
    weights = np.stack(svms, axis=1)
    responses = features[:1500] @ weights[:-1] + weights[-1]
    constellation = with_weights(fit_constellation(at, MAP_SIDE, blur=0.7), responses)
    constellation = with_best_pull(constellation, responses, places[:1500])
    return _with_fitted_readouts(
        LearnedVerifier(screen, least_screen_logit, close, weights, readouts, constellation), task, rng
    )


def _with_fitted_readouts(verifier: LearnedVerifier, task: CropTask, rng: np.random.Generator) -> LearnedVerifier:
    """The network learnt to read the true cells. Fit again at the cells that the constellation really picks.

    Sets place their five points in different ways, so faces with all 68 lead. Without those, nothing changes.
    """
    scenes = task.scenes
    if scenes.has_all_components.sum() < 200:
        return verifier
    favour = np.where(scenes.has_all_components, 30, scenes.has_points)
    task = CropTask(scenes, task.negatives, task.side, task.jitter, task.faces, scenes.face_weights() * favour)
    samples = []
    for _ in range(_READOUT_FACES // task.faces):
        batch = task.sample(rng)
        cells = unpack_cells(verifier.close.network(batch["pixels"][: task.faces])[1])
        rows, columns = np.divmod(verifier.constellation.locate(verifier.responses(cells)), MAP_SIDE)
        gaps = batch["points"] - np.stack([columns, rows], axis=-1) - 0.5
        samples.append(
            (cells[np.arange(task.faces)[:, None], rows, columns], gaps, batch["point_trust"], batch["visible"])
        )
    readouts = verifier.readouts.copy()
    by_component = (np.concatenate(each).swapaxes(0, 1) for each in zip(*samples, strict=True))
    for readout, features, gaps, trust, visible in zip(readouts, *by_component, strict=True):
        for _ in range(4):  # reweighted towards least distances, so that lost components do not pull the rest
            misses = np.linalg.norm(features @ readout[:-1, :2] + readout[-1, :2] - gaps, axis=1)
            readout[:, :2] = fit_linear_map(features, gaps, trust / np.maximum(misses, 0.1))
        seen = LogisticRegression(solver="newton-cholesky").fit(features[trust > 0], visible[trust > 0])
        readout[:, 2] = np.append(seen.coef_[0], seen.intercept_)
    return replace(verifier, readouts=readouts)
