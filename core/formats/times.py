"""Times and dates, which are neither weights nor labels."""

import polars as pl

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/]\d{1,2}[-/](\d{2}|\d{4})|\d{1,2}\.\d{1,2}\.(\d{2}|\d{4})"
    rf"|(19|20)\d\d[-/](0[1-9]|1[0-2])|(\d{{1,2}}[ -])?{_MONTH}\.?[ -](\d{{1,2}},? )?\d{{2,4}}"
)
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[+-]\d\d:?(\d\d)?))?"
_WRITTEN = rf"(?i)^(([a-z]{{3}},? )?({_DAY})([t ,]+{_CLOCK})?|{_CLOCK}|[a-z]{{3}} {_MONTH} +\d+ {_CLOCK} \d{{4}})$"
_DIGITS = r"^(19|20)\d\d((0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?)?)?$"  # 2021, 202103, 20210304 …
UNIX_TIMES = 3e8, 2.2e9  # seconds: from 1979 to 2039. Amounts of that size are seldom all within so narrow a range
UNIX_UNITS = 1, 1e3, 1e6, 1e9
SAMPLE = 1000
FEWEST_YEARS = 5  # rows. One or two weights may well be near 2000


def _sample(column: pl.Series) -> pl.Series:
    return column.gather_every(max(len(column) // SAMPLE, 1)).drop_nulls()


def are_written_times(column: pl.Series) -> bool:
    """Whether `column` holds dates or times of day as text."""
    cells = _sample(column)
    return cells.dtype == pl.String and len(cells) > 0 and cells.str.contains(_WRITTEN).sum() >= 0.9 * len(cells)


def are_times(column: pl.Series) -> bool:
    """Whether `column` holds times: as text, as Unix time, or as the digits of a year or a date."""
    cells = _sample(column)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() or not len(numbers):
        return are_written_times(cells)
    values = numbers.to_numpy()
    if any(UNIX_TIMES[0] * unit <= values.min() and values.max() <= UNIX_TIMES[1] * unit for unit in UNIX_UNITS):
        return True
    digits = cells.cast(pl.String).str.strip_suffix(".0")
    return len(cells) >= FEWEST_YEARS and digits.str.contains(_DIGITS).all()


def note_on_times(name: str, option: str) -> str:
    """That the column with this `name` is not used, and the `option` that would use it."""
    return f"The times or dates in {name} are neither weights nor labels. If they are no times, set {option}."
