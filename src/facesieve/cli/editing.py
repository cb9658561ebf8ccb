"""What the commands that write pictures share."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, NoReturn

import click

from facesieve.cli.options import PATH, say
from facesieve.errors import UsageError

if TYPE_CHECKING:
    from facesieve.jobs.running import Outcomes

output = click.option(
    "--output", "-o", type=PATH, required=True, help="Folder for the results, or a file if there is just one."
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace outputs that exist. An input is never replaced.")
resume = click.option("--resume", is_flag=True, help="Skip the files that are done, and retry those that failed.")
report = click.option("--report", type=PATH, help="CSV file with a row for each input.")


def say_skipped(skipped: Mapping[str, int]) -> None:
    """Say how many files in the folders were not inputs, by suffix, the most common first."""
    if skipped:
        counts = sorted(skipped.items(), key=lambda item: (-item[1], item[0]))
        say("skipped: " + ", ".join(f"{count} {suffix or 'with no suffix'}" for suffix, count in counts))


def finish(outcomes: Outcomes, verb: str, no_face: str = "no face was found") -> NoReturn:
    """Name each file that needs a look, print the summary, and exit with 1 if any file failed.

    Args:
        outcomes: of the job.
        verb: what was done to the faces, such as "hidden".
        no_face: what to say of a file with no face.
    """
    faceless = failed = resumed = 0
    for outcome in outcomes:
        remarks = list(outcome.notices)
        if outcome.error:
            failed += 1
            remarks.insert(0, outcome.error)
        elif outcome.resumed:
            resumed += 1
        elif not outcome.faces:
            faceless += 1
            if no_face not in remarks:
                remarks.insert(0, no_face)
        if remarks:
            say(f"{outcome.source}: {'; '.join(remarks)}")
    say_skipped(getattr(outcomes, "skipped", {}))
    if not outcomes:
        say("no images or videos were found")
    faces = sum(outcome.faces for outcome in outcomes)
    earlier = f", done earlier: {resumed}" if resumed else ""
    say(f"faces {verb}: {faces}; files: {len(outcomes)}{earlier}, with no face: {faceless}, failed: {failed}")
    sys.exit(1 if failed else 0)


def numbers(text: str, separator: str, hint: str) -> list[float]:
    """The numbers in an option's `text`, or `UsageError` with the `hint`."""
    try:
        return [float(part) for part in text.split(separator)]
    except ValueError:
        raise UsageError(f"{hint}, not {text}") from None
