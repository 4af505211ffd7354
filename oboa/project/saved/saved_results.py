"""Results in a saved project, which keeps their tables and their data."""

from collections.abc import Sequence
from typing import Any, NoReturn

from oboa.errors import OboaError
from oboa.export.result import Result, Table

Record = dict[str, Any]


class SavedResult(Result):
    """A result as it was saved: its tables, and its data as attributes."""

    formats = (".txt", ".json", ".html")

    def __init__(self, data: Record, tables: Sequence[Record], notes: Sequence[str]) -> None:
        self._data, self._tables, self.notes = data, [Table(**table) for table in tables], notes

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("_data", ()):
            raise AttributeError(f"A saved result has no '{name}'. See its to_json().")
        return self._data[name]

    def tables(self) -> list[Table]:
        return self._tables

    def to_json(self) -> Record:
        return self._data

    def plot(self) -> NoReturn:
        raise OboaError(
            "A saved result keeps its tables and to_json() only. Run its step again for the rest."
        )

    columns = plot


def result_record(result: Any) -> Record:
    if not isinstance(result, Result):
        return {"data": result}
    tables = [vars(table) for table in result.tables()]
    return {"data": result.to_json(), "tables": tables, "notes": result.notes}


def restored_result(record: Record) -> Any:
    return SavedResult(**record) if "tables" in record else record["data"]
