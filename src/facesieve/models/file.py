"""The model file: a zip archive of `header.json` and NumPy arrays. Nothing in it is ever executed as Python."""

import io
import json
import os
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from facesieve.components.constellation import Constellation
from facesieve.components.template import Template
from facesieve.components.verifier import LearnedVerifier, Look
from facesieve.components.windows import WindowSearch
from facesieve.errors import ModelError
from facesieve.features.learned import LearnedFeatures
from facesieve.features.network import Network
from facesieve.features.wavelet import WaveletFeatures
from facesieve.models.model import Model
from facesieve.outputs import whole_file
from facesieve.tree.machine import KernelMachine
from facesieve.tree.scan import TreeSearch
from facesieve.tree.search import Node

FORMAT_VERSION = 1
BUNDLED = ("default", "wavelet", "components")
_MOST_BYTES = 500 * 2**20

# The names of these classes and of their fields are the format: renaming one needs a new version and a migration.
_PARTS = {
    part.__name__: part
    for part in (
        *(Model, TreeSearch, Node, KernelMachine, LearnedFeatures, WaveletFeatures),
        *(Network, LearnedVerifier, Look, Constellation, WindowSearch, Template),
    )
}


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write `model` whole or not at all. The same model always gives the same bytes."""
    with whole_file(Path(path)) as partial, zipfile.ZipFile(partial, "w") as archive:

        def encode(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                name = f"{len(archive.filelist)}.npy"
                np.save(data := io.BytesIO(), value, allow_pickle=False)
                # Weights hardly shrink, and inflating them would slow every start.
                shrinks = len(zlib.compress(data.getvalue(), 1)) < data.tell() / 4
                archive.writestr(zipfile.ZipInfo(name), data.getvalue(), zipfile.ZIP_DEFLATED if shrinks else None)
                return {"$array": name}
            if is_dataclass(value):
                return {"$part": type(value).__name__} | {
                    each.name: getattr(value, each.name) for each in fields(value)
                }
            return value.item()

        header = json.dumps(
            {"format": "facesieve", "version": FORMAT_VERSION, "model": model}, default=encode, indent=1
        )
        archive.writestr(zipfile.ZipInfo("header.json"), header)


def load_model(name: str | os.PathLike[str]) -> Model:
    """A bundled model by its name, or any model by its path."""
    if isinstance(name, str) and name in BUNDLED:
        return _load_bundled(name)
    path = Path(name)
    if not path.is_file():
        raise ModelError(f"{path}: no such model; give one of {', '.join(BUNDLED)}, or the path of a model file")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    except Exception as error:  # damage shows up in zipfile, JSON, NumPy or a constructor, each with its own types
        raise ModelError(f"{path}: not a facesieve model, or damaged ({error})") from error


@cache
def _load_bundled(name: str) -> Model:
    return load_model(Path(__file__).with_name(f"{name}.facesieve"))


def _read(archive: zipfile.ZipFile) -> Model:
    if sum(member.file_size for member in archive.filelist) > _MOST_BYTES:
        raise ModelError(f"unpacks to over {_MOST_BYTES >> 20} MB, which no facesieve model does")
    header = json.loads(archive.read("header.json"))
    if header["format"] != "facesieve":
        raise ModelError("not a facesieve model")
    if header["version"] > FORMAT_VERSION:
        raise ModelError(
            f"has format {header['version']}, and this release reads up to {FORMAT_VERSION}; upgrade facesieve"
        )

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(decode, value))
        if not isinstance(value, dict):
            return value
        if "$array" in value:
            return np.load(io.BytesIO(archive.read(value["$array"])), allow_pickle=False)
        decoded = {key: decode(each) for key, each in value.items() if key != "$part"}
        return _PARTS[value["$part"]](**decoded) if "$part" in value else decoded

    model = decode(header["model"])
    if not isinstance(model, Model):
        raise ModelError("its header describes no model")
    return model
