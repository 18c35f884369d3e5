"""Numbers as people write them: with marks for decimals and thousands, a currency or a percent sign."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import polars as pl

from core.formats.options import DecimalMark
from core.things.arrays import Ints
from core.things.errors import InputError

# In English, German, French, Spanish, Italian, Portuguese, Dutch and Russian.
SPREADSHEET_ERRORS = [
    "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!",
    "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/D", "#¡DIV/0!", "#¡VALOR!", "#¡REF!",
    "#VALORE!", "#RIF!", "#VALOR!", "#N/B", "#DEEL/0!", "#WAARDE!", "#Н/Д", "#ДЕЛ/0!", "#ЗНАЧ!",
]  # fmt: skip
FORMULA_MARKS = r"[=+\-@\t\r]"  # a spreadsheet runs a cell that begins with one
NO_VALUE = ["NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NAN", "null", "NULL", "#N/A", "#NA", "\\N", "?"]
MISSING = [*NO_VALUE, "None", "-", "–", "—", "."]  # in a column of numbers; never in one of ids
MOST_NOTES = 100  # nobody reads one for each column of a wide table
_CURRENCY = r"(?:\b(?:US|[ACR]))?\p{Sc}|\b(?:USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR)\b"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(MARK\d{3})+"
_POINTED, _COMMAS = _THOUSANDS.replace("MARK", r"\.") + "$", _THOUSANDS.replace("MARK", ",") + r"(\.\d*)?$"


@dataclass(frozen=True)
class Notation:
    """What is known of how a file writes its numbers, and `notes` on what had to be told from them."""

    decimal: DecimalMark | None = None
    separator: str = ","
    notes: list[str] = field(default_factory=list)

    def numbers(self, column: pl.Series, name: str) -> pl.Series:
        """`column`, which is called `name`, with null where a cell is no number."""
        return self.stacked_numbers(column, [name])

    def stacked_numbers(self, cells: pl.Series, names: list[str]) -> pl.Series:
        """Likewise for the `cells` of columns with these `names`, end to end. Each may have its own notation."""
        values = cells.cast(pl.Float64, strict=False)
        if cells.dtype != pl.String:
            return values
        if self.decimal == "comma" or self._may_have_pointed_thousands(cells, len(names)):
            return self._written_numbers(cells, names)
        if values.null_count() == cells.null_count():
            return values
        if len(names) == 1:
            return self._written_numbers(cells, names)
        is_unread = (values.is_null() & cells.is_not_null()).to_numpy()
        is_written = np.asarray(is_unread.reshape(len(names), -1).any(axis=1))
        rows = np.flatnonzero(is_written.repeat(len(cells) // len(names)))
        return values.scatter(rows, self._written_numbers(cells.gather(rows), [*compress(names, is_written)]))

    def _written_numbers(self, cells: pl.Series, names: list[str]) -> pl.Series:
        def in_columns(chosen: list[bool], changed: pl.Series) -> pl.Series:
            return changed.zip_with(pl.Series(np.repeat(chosen, len(cells) // len(names))), cells)

        cells = cells.str.normalize("NFKC").str.replace_all("−", "-", literal=True)
        is_percent, currencies = cells.str.ends_with("%").fill_null(False), cells.str.extract(f"({_CURRENCY})")
        if currencies.count():  # amounts in two are not comparable
            codes = currencies.rank("dense").fill_null(0).to_numpy().reshape(len(names), -1)
            bare = cells.str.replace(rf" *(?:{_CURRENCY}) *", "").str.replace(r"^\((.*)\)$", "-$1")
            cells = in_columns([len(np.unique(column[column > 0])) == 1 for column in codes], bare)
        cells = cells.str.replace(r" ?%$", "").str.replace_all(r"(\d)[ '’](\d{3})", "$1$2")
        marks = [self.decimal] * len(names) if self.decimal else list(self._decimal_marks(cells, names))
        if "comma" in marks:
            pointed = cells.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".", literal=True)
            cells = in_columns([mark == "comma" for mark in marks], pointed)
        if "point" in marks:
            cells = in_columns([mark == "point" for mark in marks], cells.str.replace_all(r",(\d{3})\b", "$1"))
        values = cells.cast(pl.Float64, strict=False)
        return values.zip_with(~is_percent, values / 100)

    def _may_have_pointed_thousands(self, cells: pl.Series, column_count: int) -> bool:
        """A quick test, which nearly every plain column fails in its first rows."""
        if self.decimal or self.separator not in ";\t":
            return False
        if not (cells.str.len_bytes() >= len("1.000")).any():
            return False
        if column_count > 1:
            return bool(cells.str.contains(_POINTED).any())
        top = cells.head(1000)
        return not (top.str.contains(".", literal=True) & ~top.str.contains(_POINTED)).any() and bool(
            cells.str.contains(".", literal=True).any()
        )

    def _decimal_marks(self, cells: pl.Series, names: list[str]) -> Iterator[DecimalMark]:
        height = len(cells) // len(names)

        def matching(pattern: str, rows: Ints) -> Ints:
            return rows[cells.gather(rows).str.contains(pattern).fill_null(False).to_numpy()] if len(rows) else rows

        def counts(rows: Ints) -> Ints:
            return np.bincount(rows // height, minlength=len(names))

        def first(rows: Ints, place: int) -> str:
            return str(cells[int(rows[np.searchsorted(rows, place * height)])])

        every = np.arange(len(cells))
        commas = matching(r"^[+-]?[\d.]*,[\d,.]*([eE][+-]?\d+)?$", every)
        points = matching(r"^[+-]?[\d,]*\.[\d,.]*([eE][+-]?\d+)?$", every)
        comma_counts, point_counts = counts(commas), counts(points)
        commas_group = counts(matching(_COMMAS, commas)) == comma_counts
        points_group = (counts(matching(_POINTED, points)) == point_counts) & (point_counts > 0)
        doubtful, grouped = every[points_group.repeat(height)], points[points_group[points // height]]
        two_commas, two_points = counts(matching(",.*,", commas)) > 0, counts(matching(r"\..*\.", grouped)) > 0
        # Whatever writes 12.000 for twelve would not write a bare 950 beside it.
        has_bare = counts(matching(r"^[+-]?[1-9]\d{0,2}$", doubtful)) > 0
        has_bare &= counts(matching(r"^[+-]?\d{4}", doubtful)) == 0
        is_padded = has_bare & (counts(matching("0$", grouped)) > 0)
        for place, name in enumerate(names):
            if comma_counts[place]:
                if not commas_group[place]:
                    yield self._noted("comma", f"In {name}, a comma marks decimals.")
                elif point_counts[place] or two_commas[place]:
                    yield self._noted("point", f"In {name}, a comma marks thousands.")
                else:
                    raise _ambiguous(name, "comma", first(commas, place))
            elif two_points[place] or (is_padded[place] and self.separator == ";"):
                yield self._noted("comma", f"In {name}, a point marks thousands, as in {first(points, place)}.")
            elif (has_bare[place] and self.separator == ";") or (is_padded[place] and self.separator == "\t"):
                raise _ambiguous(name, "point", first(points, place))
            else:
                yield "point"

    def _noted(self, mark: DecimalMark, note: str) -> DecimalMark:
        if len(self.notes) < MOST_NOTES and note not in self.notes:
            self.notes.append(note)
        return mark


def _ambiguous(name: str, mark: str, example: str) -> InputError:
    return InputError(
        f"In {name}, the {mark} of {example!r} could mark decimals or thousands. For a graph, say what marks decimals "
        "with decimal=point or decimal=comma. Or write thousands with no mark, and a fourth decimal."
    )
