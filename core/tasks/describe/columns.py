"""Whether a column of attributes holds categories, amounts, or only names."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from core.formats import words
from core.formats.attributes import typed
from core.formats.features import FEW_VALUES, STRAY_SHARE
from core.formats.frames import LARGEST_WHOLE
from core.formats.network import Network
from core.formats.node_table import labels_from_column
from core.formats.notation import MISSING, Notation
from core.judging.marks import Attribute
from core.things.arrays import distinct
from core.things.errors import InputError
from core.things.scores import UNKNOWN

_LIKE_A_NUMBER = r"^\W*\d[\d\W]*$"  # spares most text the slow reading
_CODE = re.compile(rf"{words.CLASS.pattern}|id|code|zip|zipcode|postcode|module|partition")


def typed_columns(network: Network) -> Iterator[tuple[str, pl.Series]]:
    """The attributes of a `network`, with numbers as numbers even where its file calls everything text."""
    declared = {name: kind for name, kind in network.attribute_types.items() if kind != "string"}
    ids, *columns = network.nodes.get_columns()
    for column in columns:
        yield column.name, _written_amounts(typed(pl.DataFrame([ids, column]), declared).to_series(1))


def _written_amounts(column: pl.Series) -> pl.Series:
    """Text such as 1,5 or $20 as numbers, with a stray "n.d." as missing. Leading zeros mark codes, which stay text."""
    if column.dtype != pl.String or not column.drop_nulls().head(1000).str.contains(_LIKE_A_NUMBER).any():
        return column
    cells = column.str.strip_chars().replace([*MISSING, ""], None)
    try:
        numbers = Notation().numbers(cells, column.name)
    except InputError:  # 1,250 could be either of two numbers
        return column
    are_measured = numbers.n_unique() > FEW_VALUES or (numbers != numbers.round()).any()
    are_most = numbers.count() >= (1 - STRAY_SHARE) * cells.count()
    return numbers if are_measured and are_most and not cells.str.contains(r"^0\d").any() else column


def as_attribute(name: str, column: pl.Series) -> Attribute:
    """The `column` with this `name`, ready to be tested."""
    column = column.alias("value")
    if column.dtype.is_numeric():
        return _of_numbers(name, column)
    column = column.cast(pl.String)
    if column.drop_nulls().n_unique() == column.count():  # spares a million names their sorting
        return _untestable(name, column)
    try:
        labels = labels_from_column(column)
    except InputError:  # every cell says that it is empty
        return _untestable(name, column)
    return Attribute(name, labels.codes, np.array(labels.classes, object), as_categories=True, as_amounts=False)


def _untestable(name: str, column: pl.Series) -> Attribute:
    return Attribute(name, np.full(len(column), UNKNOWN), np.empty(0), as_categories=False, as_amounts=False)


def _of_numbers(name: str, column: pl.Series) -> Attribute:
    """Fractions are amounts. Whole numbers are tested both ways, unless their name or values show what they are."""
    column = column if column.dtype.is_integer() else column.cast(pl.Float64)
    is_known = column.is_finite().fill_null(False).to_numpy()
    numbers = column.filter(is_known).to_numpy()
    if not len(numbers):
        return _untestable(name, column)
    are_whole = column.dtype.is_integer() or bool(((numbers % 1 == 0) & (abs(numbers) < LARGEST_WHOLE)).all())
    numbers = numbers.astype(np.int64) if are_whole and column.dtype.is_float() else numbers
    codes = np.full(len(column), UNKNOWN, np.int32)
    are_small = numbers.dtype.kind == "i" and numbers.min() >= 0
    values, codes[is_known] = distinct(numbers) if are_small else np.unique(numbers, return_inverse=True)
    if not are_whole:
        return Attribute(name, codes, values, as_categories=False, as_amounts=True)
    last_word = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name.strip())[-1]
    counts_rows = len(values) == len(numbers) == int(values[-1]) - int(values[0]) + 1
    are_codes = len(values) <= 2 or counts_rows or bool(_CODE.fullmatch(last_word.casefold()))
    # Where most numbers stand once, the few that repeat are no categories.
    return Attribute(name, codes, values, are_codes or 2 * len(values) <= len(numbers), not are_codes)
