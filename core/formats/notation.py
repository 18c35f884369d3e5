"""Numbers as people write them: with marks for decimals and thousands, a currency or a percent sign."""

from dataclasses import dataclass, field

import polars as pl

from core.formats.options import DecimalMark
from core.things.errors import InputError

# In English, German, French, Spanish, Italian, Portuguese, Dutch and Russian.
SPREADSHEET_ERRORS = [
    "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!",
    "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/D", "#¡DIV/0!", "#¡VALOR!", "#¡REF!",
    "#VALORE!", "#RIF!", "#VALOR!", "#N/B", "#DEEL/0!", "#WAARDE!", "#Н/Д", "#ДЕЛ/0!", "#ЗНАЧ!",
]  # fmt: skip
NO_VALUE = ["NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NAN", "null", "NULL", "#N/A", "#NA", "\\N", "?"]
MISSING = [*NO_VALUE, "None", "-", "–", "—", "."]  # in a column of numbers; never in one of ids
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
        values = column.cast(pl.Float64, strict=False)
        if column.dtype != pl.String:
            return values
        is_plain = values.null_count() == column.null_count()
        if is_plain and self.decimal != "comma" and not self._may_have_pointed_thousands(column):
            return values
        column = column.str.normalize("NFKC").str.replace_all("−", "-", literal=True)
        is_percent = column.str.ends_with("%").fill_null(False)
        if column.str.extract(f"({_CURRENCY})").drop_nulls().n_unique() == 1:  # amounts in two are not comparable
            column = column.str.replace(rf" *(?:{_CURRENCY}) *", "").str.replace(r"^\((.*)\)$", "-$1")
        column = column.str.replace(r" ?%$", "").str.replace_all(r"(\d)[ '’](\d{3})", "$1$2")
        if (self.decimal or self._decimal_mark(column, name)) == "comma":
            column = column.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".", literal=True)
        else:
            column = column.str.replace_all(r",(\d{3})\b", "$1")
        values = column.cast(pl.Float64, strict=False)
        return values.zip_with(~is_percent, values / 100)

    def _may_have_pointed_thousands(self, column: pl.Series) -> bool:
        """A quick test, which nearly every plain column fails in its first rows."""
        if self.decimal or self.separator not in ";\t":
            return False
        if not (column.str.len_bytes() >= len("1.000")).any():
            return False
        top = column.head(1000)
        return not (top.str.contains(".", literal=True) & ~top.str.contains(_POINTED)).any() and bool(
            column.str.contains(".", literal=True).any()
        )

    def _decimal_mark(self, column: pl.Series, name: str) -> DecimalMark:
        commas = column.filter(column.str.contains(r"^[+-]?[\d.]*,[\d,.]*([eE][+-]?\d+)?$"))
        points = column.filter(column.str.contains(r"^[+-]?[\d,]*\.[\d,.]*([eE][+-]?\d+)?$"))
        if len(commas):
            if not commas.str.contains(_COMMAS).all():
                return self._noted("comma", f"In {name}, a comma marks decimals.")
            if len(points) or commas.str.contains(",.*,").any():
                return self._noted("point", f"In {name}, a comma marks thousands.")
            raise _ambiguous(name, "comma", commas[0])
        if not len(points) or not points.str.contains(_POINTED).all():
            return "point"
        # Whatever writes 12.000 for twelve would not write a bare 950 beside it.
        has_bare = column.str.contains(r"^[+-]?[1-9]\d{0,2}$").any() and not column.str.contains(r"^[+-]?\d{4}").any()
        is_padded = has_bare and points.str.ends_with("0").any()
        if points.str.contains(r"\..*\.").any() or (is_padded and self.separator == ";"):
            return self._noted("comma", f"In {name}, a point marks thousands, as in {points[0]}.")
        if (has_bare and self.separator == ";") or (is_padded and self.separator == "\t"):
            raise _ambiguous(name, "point", points[0])
        return "point"

    def _noted(self, mark: DecimalMark, note: str) -> DecimalMark:
        if note not in self.notes:
            self.notes.append(note)
        return mark


def _ambiguous(name: str, mark: str, example: str) -> InputError:
    return InputError(
        f"In {name}, the {mark} of {example!r} could mark decimals or thousands. For a graph, say what marks decimals "
        "with decimal=point or decimal=comma. Or write thousands with no mark, and a fourth decimal."
    )
