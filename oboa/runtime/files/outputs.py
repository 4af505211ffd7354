"""An output folder whose files appear whole and together, or not at all."""

import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PureWindowsPath

from oboa.errors import OboaError
from oboa.runtime.files.claims import Claim
from oboa.runtime.files.ledger import Ledger, family_of, main_files
from oboa.runtime.files.publishing import published, require_closed, writing_errors
from oboa.runtime.files.windows import forbidden_part


class Outputs:
    """Stages files in a hidden folder, and publishes them when the outermost block succeeds.

    Attributes
    ----------
    inputs : the files that the job reads, which no output may replace.
    written : the files published so far.
    """

    def __init__(self, folder: str | Path, inputs: Iterable[Path] = ()) -> None:
        self.folder = Path(folder)
        self.inputs = set(inputs)
        self.written: list[Path] = []
        self._planned: dict[str, Path] = {}
        self._claim: Claim | None = None
        self._depth = 0

    def target(self, name: str | Path) -> Path:
        """Where `name` will end up. Refuses a place outside the folder, an input, and a name in the way."""
        path = self._allowed(name)
        if str(other := self._planned.get(_folded(path), path)) != str(path):
            raise OboaError(
                f"'{name}' and '{other.name}' would be one file on Windows and macOS, which ignore letter "
                "case. Choose another name."
            )
        return path

    def plan(self, name: str | Path) -> Path:
        """Note that `name` is going to be written, and return its `target`."""
        path = self.target(name)
        self._planned[_folded(path)] = path
        return path

    @property
    def planned(self) -> list[Path]:
        """The names of the files that are going to be written, or have been."""
        return [path.relative_to(self.folder.resolve()) for path in self._planned.values()]

    def check_plan(self, *names: str | Path) -> None:
        """Plan these files too, and check all that are planned against the inputs that are known by now."""
        for name in (*self.planned, *names):
            self.plan(name)

    def require_closed(self) -> None:
        """Refuse before the work, and not after it, if a planned file is held open by another program."""
        require_closed(self.folder, self.planned)

    def holds(self, name: str) -> bool:
        """Whether a file of that name is waiting to be published."""
        return self._claim is not None and (self._stage / name).exists()

    def earlier(self) -> list[Path]:
        """The names of files that earlier runs wrote to the folder, and this one neither wrote nor read."""
        root = self.folder.resolve()
        names = main_files(Ledger(root).names())
        return [name for name in names if root / name not in self.written and not self._is_input(root / name)]

    @contextmanager
    def writing(self, name: str | Path) -> Iterator[Path]:
        """A path to write `name` to. Files written beside it, such as a shapefile's parts, go with it."""
        relative = self.target(name).relative_to(self.folder.resolve())
        with self.together(), writing_errors(self.folder / name):
            self._claim = self._claim or Claim(self.folder)
            path = self._stage / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            yield path
            self.plan(name)

    @contextmanager
    def together(self, *others: "Outputs") -> Iterator[None]:
        """Hold back what the block writes, here or to the other folders, until it has succeeded."""
        outermost = [each for each in (self, *others) if not each._depth]
        with ExitStack() as cleanup:
            for each in (self, *others):
                each._depth += 1
                cleanup.callback(each._leave)
            yield
            with ExitStack() as publishing:
                for each in outermost:
                    publishing.enter_context(each._published())

    @property
    def _stage(self) -> Path:
        assert self._claim
        return self._claim.folder / "new"

    def _allowed(self, name: str | Path) -> Path:
        is_absolute = PureWindowsPath(name).anchor
        if sys.platform == "win32" and not is_absolute and (part := forbidden_part(Path(name))):
            raise OboaError(f"Windows does not take '{part}' in a name such as '{name}'. Choose another.")
        root, path = self.folder.resolve(), (self.folder / name).resolve()
        # Windows answers with the letter case of a file that is there already, and finds both paths equal.
        if (spelled := root / os.path.normpath(name)) == path:
            path = spelled
        if is_absolute or root not in path.parents:
            raise OboaError(
                f"'{name}' is outside the output folder. Give a name inside it, and choose the folder "
                "with --out."
            )
        if path.relative_to(root).parts[0].startswith(".oboa-"):
            raise OboaError(f"'{name}' starts like oboa's own hidden files. Choose another name.")
        if any(map(self._is_input, family_of(path))):
            raise OboaError(
                f"Writing '{name}' would overwrite an input. Choose another name or output folder."
            )
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
            raise OboaError(f"Cannot write {path}: it is a folder. Choose another name, or move it.")
        for parent in filter(os.path.isfile, path.parents):
            raise OboaError(f"Cannot write {path}: {parent} is a file. Choose another name, or move it.")
        return path

    def _is_input(self, path: Path) -> bool:
        there = os.path.exists  # Path.exists raises on a name that is too long.
        return there(path) and any(there(source) and path.samefile(source) for source in self.inputs)

    def _leave(self) -> None:
        self._depth -= 1
        if not self._depth and self._claim:
            self._claim.release()
            self._claim = None

    @contextmanager
    def _published(self) -> Iterator[None]:
        if self._claim is None:
            yield
            return
        names = [path.relative_to(self._stage) for path in sorted(self._stage.rglob("*")) if path.is_file()]
        targets = [self._allowed(name) for name in names]
        self._claim.publishing = True
        try:
            with published(self._stage, names, self.folder, self._claim.folder / "old"):
                yield
        finally:
            self._claim.publishing = False
        self.written += targets


@contextmanager
def staged_files(files: Sequence[Path], inputs: Iterable[Path] = ()) -> Iterator[list[Path]]:
    """Paths to write files to, which may lie in different folders. They are published together."""
    if len({file.resolve() for file in files}) < len(files):
        raise OboaError("Two outputs would be one file. Give each a name of its own.")
    inputs = set(inputs)
    folders = {file.parent.resolve(): Outputs(file.parent, inputs) for file in files}
    for file in files:
        folders[file.parent.resolve()].plan(file.name)
        require_closed(file.parent, [Path(file.name)])
    with Outputs(Path()).together(*folders.values()), ExitStack() as stack:
        yield [stack.enter_context(folders[file.parent.resolve()].writing(file.name)) for file in files]


def _folded(path: Path) -> str:
    """The form in which file systems that ignore letter case compare names."""
    return unicodedata.normalize("NFC", str(path)).casefold()
