"""What people call the columns of their tables, and how they spell categories."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from core.formats.kinds import is_kind
from core.things.edges import MAX_LABELS

MAX_CATEGORIES = 20_000
SOURCE = re.compile(
    r"(source|src|from|sender|ego|origin|start|tail|head|citing|parent|follower|quelle|origen|origem)(node|vertex)?(n?id|name|index)?"
)
TARGET = re.compile(
    r"(target|tgt|trg|dst|dest|destination|to|receiver|recipient|alter|end|cited|child|followee|ziel|cible|destino)"
    r"(node|vertex)?(n?id|name|index)?"
)
NODE = re.compile(
    r"(node|vertex|id|name|index|user|actor|person|member|gene|protein|paper|author|v|x)(id|name)?[12ab]?"
)
ID = re.compile(r"(node|vertex)(id|name)?|id")
WEIGHT = re.compile(r"(edge)?(weights?|value|strength|count|rating|poids|gewicht|peso)")
LABEL = re.compile(r"(edge)?labels?")
KIND = re.compile(r"(edge)?kind")  # Gephi's
RELATION = re.compile(r"(edge)?kind|interaction(type)?|relation(ship)?(type)?|predicate")
TIME = re.compile(r"(unix)?time(stamp|step)?|date(time)?|ts?|year|month|day|when|created(at)?")
SIDE = re.compile(r"(cavity)?side")
CLASS = re.compile(r"labels?|class|group|community|cluster|category|truth|block|type")
_HEADING = re.compile("|".join(word.pattern for word in (SOURCE, TARGET, NODE, WEIGHT, LABEL, CLASS)))
_PUNCTUATION = re.compile(r"[\W_]+")


def plain(name: str | None) -> str:
    """A `name` without its case, spaces and punctuation."""
    return _PUNCTUATION.sub("", name or "").casefold()


def find(pattern: re.Pattern[str], names: list[str]) -> int | None:
    """The place of the first of the `names` that fits `pattern`."""
    return next((index for index, name in enumerate(names) if pattern.fullmatch(plain(name))), None)


def look_like_names(cells: list[str | None]) -> bool:
    """Whether at least two of the `cells`, or the only one, are words that head columns."""
    worded = (cell for cell in cells if cell and not cell[0].isdigit())  # which is quick on a wide row of numbers
    known = sum(bool(_HEADING.fullmatch(plain(cell))) * count for cell, count in Counter(worded).items())
    return known >= min(2, len(cells)) or (len(cells) > 1 and all(map(is_kind, cells[:2])))


def named_ends(names: list[str]) -> list[int]:
    """The places of an edge's two ends, if `names` have a source and a target, or begin as headers of edges do."""
    source, target = find(SOURCE, names), find(TARGET, names)
    if source is not None and target is not None:
        return [source, target]
    first = int(bool(names) and is_unnamed(names[0]))
    ends = names[first : first + 2]
    run_on = any(len(three := names[k : k + 3]) == 3 and are_a_series(three) for k in (first, first + 1))
    return [first, first + 1] if len(ends) == 2 and look_like_names(list(ends)) and not run_on else []


def is_unnamed(name: str) -> bool:
    """Whether `name` is what R or pandas leaves above the names of the rows."""
    return plain(name) in ("", "unnamed0")


def are_a_series(names: list[str]) -> bool:
    """Whether `names` differ only in their numbers, as V1, V2 and V3 do."""
    return len({re.sub(r"\d+$", "#", name) for name in names}) == 1


def are_twins(first: str, second: str) -> bool:
    """Whether `first` and `second` differ only in a final number, or in a final a, b or c."""
    return len({re.sub(r"(\d+|(?<=.)[abc])$", "#", plain(name)) for name in (first, second)}) == 1


def holds_classes(distinct: int, edge_count: int, max_labels: int = MAX_LABELS) -> bool:
    """Whether `distinct` values sort `edge_count` edges into at most `max_labels` classes, and do not name them."""
    return 2 <= distinct <= min(max_labels, max(edge_count // 2, min(2, edge_count - 1)))


def first_with_classes(columns: list[pl.Series]) -> int:
    """The place of the first of the `columns` of edges that holds classes of them, or else 0."""
    others = (place for place, column in enumerate(columns) if holds_classes(column.n_unique(), len(column)))
    return next(others, 0) if len(columns) > 1 else 0


@lru_cache(1024)  # the columns of a wide table share their categories
def _class_key(name: str, *, keeps_codes: bool) -> str:
    key = " ".join(unicodedata.normalize("NFKC", name).split())
    key = re.sub(r"^(-?\d+)(\.0+|,00?)$|(?<=[^\W\d]{2})\.$", r"\1", key)
    return key if keeps_codes and len(key) <= 2 else key.casefold()


def respelled(names: list[str], usual: list[str]) -> list[str]:
    """`names`, each in its `usual` spelling where that differs only in spacing, letter case or a decimal point."""
    result = list(names)
    for keeps_codes in (True, False):
        keys = [_class_key(name, keeps_codes=keeps_codes) for name in result]
        counts, taken, spellings = Counter(keys), set(result), defaultdict(list)
        for name in usual:
            spellings[_class_key(name, keeps_codes=keeps_codes)].append(name)
        for place, key in enumerate(keys):
            if counts[key] == len(spellings[key]) == 1 and spellings[key][0] not in taken:
                result[place] = spellings[key][0]
    return result


def one_spelling(column: pl.Series) -> tuple[pl.Series, list[str]]:
    """Categories that differ only in spacing, Unicode form, letter case or a final . or .0 take the usual spelling.

    Short codes, such as the genotypes `Aa` and `aa`, keep their case. Returns `column`, and a note on what changed.
    """
    if column.dtype != pl.String or column.n_unique() > MAX_CATEGORIES:
        return column, []
    counts = column.drop_nulls().alias("name").value_counts().sort(["count", "name"], descending=[True, False])
    changed, notes = usual_spellings(counts["name"])
    return column.replace(changed) if changed else column, notes


def usual_spellings(names: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """What `one_spelling` changes among distinct `names`, of which the commonest come first, and its note."""
    usual: dict[str, str] = {}
    changed = {}
    for name in names:
        if (spelling := usual.setdefault(_class_key(name, keeps_codes=True), name)) != name:
            changed[name] = spelling
    note = ", ".join(f"{name[:40]!r} as {spelling[:40]!r}" for name, spelling in list(changed.items())[:5])
    return changed, [f"Spellings were joined: {note}."] * bool(changed)


def is_number(cell: str | None) -> bool:
    """Whether `cell` is one, with a decimal point or comma."""
    return bool(cell and re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", cell[:400]))
