"""Finds scenes, and pairs their inputs, by patterns of file names."""

import glob
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from oboa.errors import OboaError
from oboa.inputs.datasets import with_home

# Files that describe an image lie beside it, where a pattern that ends in * would match them too.
_SIDECARS = (".aux.xml", ".ovr", ".msk")


def find_scenes(patterns: Mapping[str, str | Path]) -> dict[str, dict[str, Path]]:
    """Scenes for `run_many`, from a file pattern for each input.

    What the `*` stands for in the first pattern names a scene, and takes the place of the `*` in the others.

    Examples
    --------
    ``find_scenes({"image": "images/*.tif", "elevation": "dems/*_dem.tif"})`` pairs images/north.tif with
    dems/north_dem.tif, as the scene "north".
    """
    texts = {name: Path(with_home(pattern)).as_posix() for name, pattern in patterns.items()}
    for name, text in texts.items():
        if "*" not in text:
            raise OboaError(
                f"The pattern for '{name}', {text}, has no *. Put it in quotes, so that the shell leaves it "
                "alone; for a file that all scenes share, use --input."
            )
    (leading, pattern), *others = texts.items()
    scenes: dict[str, dict[str, Path]] = {}
    for file, parts in _matches(pattern):
        name = "_".join(dict.fromkeys(filter(None, parts))) or file.stem
        if name in scenes:
            raise OboaError(f"{scenes[name][leading]} and {file} are both scene '{name}'. Rename one.")
        scenes[name] = {leading: file} | {other: _filled(text, parts, name) for other, text in others}
    if not scenes:
        raise OboaError(f"No file matches {pattern}. Check the folder and the extension.")
    return scenes


def _matches(pattern: str) -> Iterable[tuple[Path, tuple[str, ...]]]:
    pieces = re.split(r"\*+", pattern)
    expression = re.compile("([^/]*)".join(map(re.escape, pieces)), re.IGNORECASE)
    # Only * is special, and extensions come in either case.
    for file in map(Path, sorted(glob.glob("*".join(map(glob.escape, pieces[:-1])) + _any_case(pieces[-1])))):  # noqa: PTH207
        if (match := expression.fullmatch(file.as_posix())) and not file.name.endswith(_SIDECARS):
            yield file, match.groups()


def _any_case(ending: str) -> str:
    return "*" + "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else glob.escape(c) for c in ending)


def _filled(pattern: str, parts: tuple[str, ...], name: str) -> Path:
    """The pattern with the parts in place of its stars if their numbers match, and else the scene's name."""
    pieces = re.split(r"\*+", pattern)
    fillings = parts if len(parts) == len(pieces) - 1 else [name] * (len(pieces) - 1)
    return Path("".join(piece + filling for piece, filling in zip(pieces, [*fillings, ""], strict=True)))
