"""Which two columns hold the ends of the edges: those that draw on the same ids."""

import itertools

import polars as pl

from core.formats import words
from core.formats.columns import CONVINCING_ROWS, SHARED, TOP_ROWS, Column, Pair
from core.formats.kinds import kinds_named
from core.formats.table import Table
from core.formats.times import are_times, are_written_times
from core.things.errors import InputError

MOST_COLUMNS = 16
FEW_VALUES = 12  # as of ratings or of classes
CLEARLY = 1.5  # the factor by which one overlap must exceed another


def choose_ends(table: Table, free: list[int], known: dict[str, int]) -> tuple[int, int]:
    """The source's and the target's place in `table`, among the `free` columns. Options may have made some `known`."""
    if len(known) == 2:
        return known["source"], known["target"]
    if len(free) + len(known) < 2:
        raise InputError("No column is left for an end of an edge. Name the two ends with `source` and `target`.")
    named = _named(table, free) | known
    if len(named) == 2 and (known or not _is_interval(table, named)):
        return named["source"], named["target"]
    columns = [Column(table, index) for index in free[:MOST_COLUMNS]]
    if len(columns) + len(known) > 2:
        columns.sort(key=_is_no_end)
    if len(named) == 1:
        ((part, place),) = named.items()
        partners = [Pair(Column(table, place), column) for column in columns if column.index != place]
        fitting = [pair for pair in partners if len(partners) > 1 and pair.draws_on_same_ids]
        if known or fitting or not _fitting_pairs(columns):
            other = (fitting or partners)[0].second.index
            return (place, other) if part == "source" else (other, place)
    usual = Pair(*columns[:2])
    if len(columns) == 2:
        _check_no_clock(usual)
    if len(columns) == 2 or _is_named_as_ends(usual, columns[2:]):
        return usual.places
    if (chosen := _by_content(columns, usual)).places != usual.places:
        names = " and ".join(map(table.name_of, chosen.places))
        table.notes.append(f"The ends are {names}, by what they hold. `source` and `target` can name others.")
    return chosen.places


def _is_named_as_ends(pair: Pair, others: list[Column]) -> bool:
    """As two kinds of thing, or as twins, such as `gene_a` and `gene_b`, while the `others` hold no second pair."""
    if not (names := pair.first.table.names):
        return False
    first, second = (names[place] for place in pair.places)
    if kinds_named(first, second) == "two":
        return True
    twins = [words.are_twins(first, name) for name in (second, *(names[column.index] for column in others))]
    return twins[0] and not any(twins[1:]) and not _fitting_pairs(others)


def _check_no_clock(pair: Pair) -> None:
    """With no other column to take, times would become nodes. Large ids may look like Unix time, but they repeat."""
    first, second = pair.first, pair.second
    if len(first.table) < CONVINCING_ROWS:
        return
    tops = [column.table.columns[column.index].head(TOP_ROWS // 10) for column in (first, second)]
    for top, column, other in zip(tops, (first, second), tops[::-1], strict=True):
        if are_times(top) and not are_times(other) and (are_written_times(top) or (column.rises and column.names_rows)):
            raise InputError(
                f"The cells of {column.table.name_of(column.index)} look like times, and an edge needs two nodes. "
                f"If they are nodes, set source={first.index + 1} and target={second.index + 1}."
            )


def _named(table: Table, free: list[int]) -> dict[str, int]:
    """Headers such as `from` and `to` may also stand over dates."""
    named: dict[str, int] = {}
    for part, pattern in (("source", words.SOURCE), ("target", words.TARGET)):
        names = {index: words.plain(table.names[index]) for index in free} if table.names else {}
        fitting = [index for index, name in names.items() if pattern.fullmatch(name)]
        for index in sorted(fitting, key=lambda index: names[index] != part):
            if len(free) <= 2 or not are_written_times(table.columns[index]):
                named.setdefault(part, index)
    return named


def _is_interval(table: Table, named: dict[str, int]) -> bool:
    """Whether `start` and `end` say when an edge lasts, and follow its ends."""
    if words.plain(table.name_of(named["source"])) != "start" or min(named.values()) < 2:
        return False
    start, end = (table.columns[index].head(TOP_ROWS).cast(pl.Float64, strict=False) for index in named.values())
    return not start.null_count() and (start <= end).all()


def _is_no_end(column: Column) -> bool:
    """By its name, or as a date. Such a column is the last to be taken. pandas leaves an index of pairs unnamed."""
    table = column.table
    is_index = table.names is not None and column.index < 2 and all(map(words.is_unnamed, table.names[:2]))
    name = words.plain(table.names[column.index]) if table.names and not is_index else "unnamed"
    return (
        bool(words.TIME.fullmatch(name))
        or not name
        or (name in ("id", "edgeid", "index") and table.columns[column.index].head(TOP_ROWS).is_unique().all())
        or (not column.is_numeric and column.is_time)
    )


def _fitting_pairs(columns: list[Column]) -> list[Pair]:
    """From left to right. Fractions are ids only in the first two columns."""
    could_be_ids = [column for column in columns if column.is_whole or not column.is_numeric]
    pairs = itertools.starmap(Pair, [*itertools.pairwise(columns[:2]), *itertools.combinations(could_be_ids, 2)])
    return [pair for pair in pairs if pair.draws_on_same_ids and not (pair.is_copy or _is_no_end(pair.second))]


def has_clear_ends(table: Table) -> bool:
    """Whether just two columns of `table` draw on the same many ids. Those of a matrix are all alike, or all unlike."""
    columns = [Column(table, index) for index in range(len(table.columns))]
    pairs = _fitting_pairs([column for column in columns if not (column.is_time or column.names_rows)])
    many = {pair.places: pair for pair in pairs if len(pair.shared) > FEW_VALUES}
    return len(many) == 1 and all(pair.loops != "by chance" for pair in many.values())


def _by_content(columns: list[Column], usual: Pair) -> Pair:
    if all(column.is_numeric and not column.is_whole for column in columns[2:]):
        return usual
    if not (pairs := _fitting_pairs(columns)):
        return _of_two_sides(columns, usual)
    has_rival = any(pair.places != usual.places for pair in pairs)
    if has_rival and _is_plain_weighted_list(usual, columns[2]) and not _fitting_pairs(columns[2:]):
        return usual
    best = pairs[0]
    for doubtful, kept in ((best.first, best.second), (best.second, best.first)):
        rivals = [pair for pair in pairs if kept.index in pair.places and doubtful.index not in pair.places]
        if rivals and doubtful.is_numeric and (doubtful.rises or len(doubtful.counts) <= FEW_VALUES):
            best = _of_rivals(best, doubtful, max(rivals, key=lambda pair: pair.overlap))
            break
    if best is pairs[0]:
        _check_no_pair_avoids_loops(best, pairs)
    passed = [column for column in columns[: columns.index(best.second)] if column is not best.first]
    if best is pairs[0] and passed and not _outweighs(best, passed, usual):
        return usual
    return next((pair for pair in pairs if not pair.first.is_time and best.is_coarser_than(pair)), best)


def _is_plain_weighted_list(usual: Pair, third: Column) -> bool:
    """Small weights lie among the ids too. But the `usual` ends make a simple graph, where the `third` makes loops.

    In a tree, each child has one row, which tells as much.
    """
    first, second = usual.first, usual.second
    if not (first.is_whole and second.is_whole and third.is_whole) or first.names_rows or second.is_time:
        return False
    if usual.loop_count or usual.repeats or first.largest > second.largest:
        return False
    return second.names_rows or bool(Pair(second, third).loop_count)


def _check_no_pair_avoids_loops(best: Pair, pairs: list[Pair]) -> None:
    """A day or a count may lie in the range of the ids. Then it equals them by chance, as an edge's ends seldom do."""
    for pair in pairs if len(pairs) > 1 and best.first.is_numeric and best.loops == "by chance" else ():
        if pair.node_count > FEW_VALUES and pair.overlap >= 2 * SHARED and not pair.loop_count:
            raise _ambiguous(best, pair)


def _of_rivals(first: Pair, doubtful: Column, rival: Pair) -> Pair:
    """A clock, a count of the rows or a rating may be `doubtful`: among the ids only as any small numbers are."""
    counts_rows = doubtful.names_rows
    if (first.loops == "avoided" and not counts_rows) or rival.node_count <= FEW_VALUES:
        return first
    is_closer = rival.overlap > CLEARLY * first.overlap
    if rival.loops == "by chance":
        if counts_rows and is_closer:
            raise _ambiguous(first, rival)
        return first
    has_fewer_loops = (first.loops, rival.loops) == ("by chance", "avoided")
    if is_closer and (has_fewer_loops or counts_rows):
        return rival
    could_be_log = doubtful.rises and first.repeats and first.loop_count and not rival.loop_count
    if has_fewer_loops or is_closer or could_be_log or (counts_rows and rival.overlap >= 2 * SHARED):
        raise _ambiguous(first, rival)
    return first


def _outweighs(pair: Pair, passed: list[Column], usual: Pair) -> bool:
    """Whether `pair` are the ends, although other columns are `passed` on the way. If that is unclear, it refuses."""
    rivals = [column for column in passed if not (column.is_time or (column.is_numeric and not column.is_whole))]
    is_short = len(pair.first.cells) < CONVINCING_ROWS
    if not rivals:
        return pair.node_count > FEW_VALUES or not pair.first.is_numeric or pair.loops != "by chance"
    is_small = pair.node_count <= FEW_VALUES and len(usual.second.counts) > pair.node_count
    if (is_small and len(rivals) > 1) or (pair.first.is_numeric and is_short and rivals[0].is_numeric):
        return False
    rivals = [column for column in rivals if not column.names_rows]
    classes = [column for column in rivals if 2 * len(column.counts) <= pair.node_count]
    if not pair.first.is_numeric:  # text does not coincide by chance
        if len(rivals) - len(classes) > 1:
            raise _ambiguous(usual, pair)
        return True
    if pair.node_count <= FEW_VALUES and pair.loops != "avoided" and not is_short:
        return False
    is_explained = all(column.rises or (column in classes and not column.is_numeric) for column in rivals)
    if pair.loops == "avoided" or (is_explained and (pair.loops == "unclear" or not rivals)):
        return True
    if pair.overlap < 2 * SHARED and not is_explained:
        return False
    raise _ambiguous(usual, pair)


def _of_two_sides(columns: list[Column], usual: Pair) -> Pair:
    """No two columns share ids, so only a time or a count of the rows can be told from an end."""
    first, second, third = columns[:3]
    if (
        len(third.counts) <= FEW_VALUES
        or _is_no_end(third)
        or third.is_time
        or (third.is_numeric and not third.is_whole)
    ):
        return usual
    if first.is_time or (first.rises and first.names_rows):
        rival = Pair(second, third)
    elif second.is_time or (len(second.counts) <= FEW_VALUES and not second.is_numeric and not third.is_numeric):
        rival = Pair(first, third)
    else:
        return usual
    if third.is_numeric:
        raise _ambiguous(usual, rival)
    return rival


def _ambiguous(*pairs: Pair) -> InputError:
    table = pairs[0].first.table
    shown = (" and ".join(map(table.name_of, pair.places)) for pair in pairs)
    options = (f"source={pair.first.index + 1} and target={pair.second.index + 1}" for pair in pairs)
    return InputError(
        f"The ends of the edges could be {', or '.join(shown)}. Say which with {', or with '.join(options)}."
    )
