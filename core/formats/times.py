"""Times and dates, which are neither weights nor labels."""

import re

import polars as pl

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/]\d{1,2}[-/](\d{2}|\d{4})|\d{1,2}\.\d{1,2}\.(\d{2}|\d{4})"
    r"|(19|20)\d\d[ -]?(q[1-4]|w[0-5]\d)|q[1-4][ -](19|20)\d\d"
    rf"|(19|20)\d\d[-/](0[1-9]|1[0-2])|(\d{{1,2}}[ -])?{_MONTH}\.?[ -](\d{{1,2}},? )?\d{{2,4}}"
)
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|gmt|[+-]\d\d:?(\d\d)?))?"
_WRITTEN = re.compile(
    rf"(?i)([a-z]{{3}},? )?({_DAY})([t ,]+{_CLOCK})?|{_CLOCK}|[a-z]{{3}} {_MONTH} +\d+ {_CLOCK} \d{{4}}"
)
# 2021, 202103, 20210304, and so on to the second.
_DIGITS = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?)?)?(\.0)?")
_GROUPED = re.compile(r"\d{1,3}([,. ]\d{3}){3,}")  # as a spreadsheet shows a large number
UNIX_TIMES = 3e8, 2.2e9  # seconds: from 1979 to 2039. Large amounts seldom all lie in so narrow a range
UNIX_UNITS = 1, 1e3, 1e6, 1e9
SAMPLE = 100  # cells, at the least
FEWEST_YEARS = 5  # rows. One or two weights may well be near 2000


def _sample(column: pl.Series) -> list[str]:
    step = max(len(column) // SAMPLE, 1)
    return [str(cell) for cell in (column if step == 1 else column.gather_every(step)).to_list() if cell is not None]


def _are_written(cells: list[str]) -> bool:
    return bool(cells) and sum(bool(_WRITTEN.fullmatch(cell[:80])) for cell in cells) >= 0.9 * len(cells)


def are_written_times(column: pl.Series) -> bool:
    """Whether `column` holds dates or times of day as text."""
    return column.dtype == pl.String and _are_written(_sample(column))


def are_times(column: pl.Series) -> bool:
    """Whether `column` holds times: as text, as Unix time, or as the digits of a year or a date."""
    cells = _sample(column)
    if cells and _GROUPED.fullmatch(cells[0]):
        cells = [re.sub(r"\D", "", cell) for cell in cells]
    try:
        first, last = min(map(float, cells)), max(map(float, cells))
    except ValueError:
        return _are_written(cells)
    if any(UNIX_TIMES[0] * unit <= first and last <= UNIX_TIMES[1] * unit for unit in UNIX_UNITS):
        return True
    return len(cells) >= FEWEST_YEARS and all(map(_DIGITS.fullmatch, cells))


def note_on_times(name: str, option: str) -> str:
    """That the column with this `name` is not used, and the `option` that would use it."""
    return f"The times or dates in {name} are neither weights nor labels. If they are no times, set {option}."
