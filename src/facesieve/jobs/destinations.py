"""Where a job's outputs go, and which existing files they may replace."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType

from facesieve.errors import ImageError, UsageError
from facesieve.jobs import receipts
from facesieve.jobs.inputs import media_files

type OutputsOf = Callable[[Path], Iterable[Path]]
"""The paths that a job would write for one input, as far as they can be told before the work."""

_FAILED = "failed"  # the origin of what could be saved from a damaged input, which a mended input may replace


class Destinations:
    """Outputs mirror the inputs' folders, and none may land on an input or, unasked, on another photo.

    Args:
        inputs: files and folders.
        output: a folder, or a file if there is one input file and `may_be_file`.
        may_be_file: each input gives at most one output.
        overwrite: True replaces any file but an input, and False none. None replaces only facesieve's own unchanged
            output: in a folder, that of the same input.
        resume: inputs whose outputs exist are done, unless they failed.
        root: the folder that `output` mirrors. None is the deepest one that holds all inputs.

    Attributes:
        files: the images and videos under `inputs`.
        skipped: how many other files the folders hold, by suffix.
        is_file: `output` names the one output file.
    """

    def __init__(
        self,
        inputs: list[Path],
        output: Path,
        may_be_file: bool = True,
        *,
        overwrite: bool | None = None,
        resume: bool = False,
        root: Path | None = None,
    ) -> None:
        if not inputs:
            raise UsageError("no input was given")
        if overwrite and resume:
            raise UsageError("--overwrite does everything again and --resume only what is missing; give one of them")
        self.output = output
        self.overwrite = overwrite
        self.resume = resume
        folders = [path for path in inputs if os.path.isdir(path)]
        self.is_file = may_be_file and len(inputs) == 1 and not folders and bool(output.suffix) and not output.is_dir()
        if not self.is_file:
            self._check_output_folder(folders)
        homes = [root] if root else {path if path in folders else path.parent for path in inputs}
        self._mirror = Mirror([os.path.abspath(home) for home in homes])
        self.skipped: Counter[str] = Counter()
        self.files = list(media_files(inputs, leave_out=output, skipped=self.skipped))
        self._identities = {_identity(path) for path in self.files} - {None}
        self._claimed: dict[Path, Path] = {}
        if self.is_file and self._is_input(output):
            raise UsageError(f"{output} is the input, and facesieve never overwrites one; choose another output")

    def _check_output_folder(self, input_folders: list[Path]) -> None:
        output = self.output
        if output.is_file():
            raise UsageError(f"{output} is a file; the output must be a folder here")
        if not (output.is_dir() and any(output.iterdir())):
            return
        for folder in (each.resolve() for each in input_folders):
            may_lie_inside = (self.overwrite or self.resume) and output.resolve() != folder
            if output.resolve().is_relative_to(folder) and not may_lie_inside:
                raise UsageError(f"{output} is among the inputs and not empty; choose a new folder or one outside them")

    def _is_input(self, path: Path) -> bool:
        return _identity(path) in self._identities

    def path_for(self, source: Path, ending: str = "") -> Path:
        """Where the output of `source` would go, with `ending` added to its name. Nothing is checked."""
        if self.is_file:
            return self.output
        return self.output / (self._mirror.name_of(os.path.abspath(source)) + ending)

    def of(self, source: Path, ending: str = "") -> Path:
        """`path_for`, claimed for writing."""
        return self.claim(source, self.path_for(source, ending))

    def claim(self, source: Path, path: Path) -> Path:
        """Return `path` if the output of `source` may be written there, and else raise `ImageError`."""
        if self._is_input(path):
            raise ImageError(f"its output {path} is an input, and facesieve never overwrites one")
        if self._claimed.setdefault(path, source) != source:
            raise ImageError(f"its output {path} is also that of {self._claimed[path]}; rename one of them")
        if self.is_protected(source, path):
            raise ImageError(f"its output {path} exists; pass --overwrite to replace it")
        return path

    def is_protected(self, source: Path, path: Path) -> bool:
        """Whether a file is at `path` that the output of `source` may not replace."""
        if self.overwrite or not os.path.isfile(path):
            return False
        if self.resume:
            return not receipts.is_signed(path, _FAILED)
        return self.overwrite is False or not (self.is_made_from(source, path) or receipts.is_signed(path, _FAILED))

    def refuse_existing(self, outputs_of: OutputsOf) -> None:
        """Raise `UsageError` if the job would have to replace a file that it may not. Call it before any work."""
        if self.overwrite or self.resume or not os.path.exists(self.output):
            return
        in_the_way = [
            path
            for source in self.files
            for path in outputs_of(source)
            if self.is_protected(source, path) and not self._is_input(path)  # that is one file's failure
        ]
        if in_the_way:
            others = len(in_the_way) - 1
            which = f"{in_the_way[0]} and {others} more of the outputs exist" if others else f"{in_the_way[0]} exists"
            raise UsageError(f"{which}; pass --overwrite to replace, --resume to skip what is done, or another output")

    def is_done(self, source: Path, outputs: list[Path]) -> bool:
        """Whether a resumed job can skip `source`, whose outputs these are."""
        return bool(outputs) and all(self.is_protected(source, path) and not self._is_input(path) for path in outputs)

    def sign(self, source: Path, outputs: Iterable[Path], failed: bool = False) -> None:
        """Note that `outputs` were just made from `source`, so that a later run can tell them from other photos."""
        for path in outputs:
            receipts.sign(path, _FAILED if failed else self._origin(source))

    def is_made_from(self, source: Path, path: Path) -> bool:
        """Whether `path` is known to be the finished, unchanged output of `source`."""
        return receipts.is_signed(path, self._origin(source))

    def _origin(self, source: Path) -> str:
        """What tells this input from a second camera card's file of the same name."""
        if self.is_file:  # a file that the caller names, as a scratch file for one input after another
            return ""
        try:
            status = source.stat()
        except OSError:
            return "missing"
        return f"{source.name} {status.st_size} {status.st_mtime_ns}"


class Mirror:
    """Names for files, relative to the deepest folder that holds all of some absolute `folders`.

    Windows drives have no folder in common, so with several, each drive's files go under its letter.
    """

    def __init__(self, folders: list[str], paths: ModuleType = os.path) -> None:
        self._paths = paths
        by_drive = defaultdict(list)
        for folder in folders:
            by_drive[self._drive_of(folder)].append(folder)
        self._roots = {drive: paths.commonpath(each) for drive, each in by_drive.items()}

    def _drive_of(self, path: str) -> str:
        drive, _ = self._paths.splitdrive(path)
        return re.sub(r"[\\/:?]+", "_", drive).strip("_").upper()

    def name_of(self, file: str) -> str:
        """The relative name of an absolute path."""
        drive = self._drive_of(file)
        name = self._paths.relpath(file, self._roots[drive])
        return self._paths.join(drive, name) if len(self._roots) > 1 else name


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
