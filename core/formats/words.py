"""What people call the columns of their tables."""

import re

SOURCE = re.compile(
    r"(source|src|from|sender|ego|origin|start|tail|head|citing|parent|follower)(node|vertex)?(n?id|name|index)?"
)
TARGET = re.compile(
    r"(target|tgt|trg|dst|dest|destination|to|receiver|recipient|alter|end|cited|child|followee)(node|vertex)?(n?id|name|index)?"
)
NODE = re.compile(
    r"(node|vertex|id|name|index|user|actor|person|member|gene|protein|paper|author|v|x)(id|name)?[12ab]?"
)
ID = re.compile(r"(node|vertex)(id|name)?|id")
WEIGHT = re.compile(r"(edge)?(weights?|value|strength|count)")
LABEL = re.compile(r"(edge)?labels?")
CLASS = re.compile(r"labels?|class|group|community|cluster|category|truth|block|type")


def plain(name: str | None) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name or "").casefold()


def find(pattern: re.Pattern[str], names: list[str]) -> int | None:
    return next((index for index, name in enumerate(names) if pattern.fullmatch(plain(name))), None)


def look_like_names(cells: list[str | None]) -> bool:
    """Whether at least two cells, or the only one, are words that head columns."""
    patterns = (SOURCE, TARGET, NODE, WEIGHT, LABEL, CLASS)
    known = sum(any(pattern.fullmatch(plain(cell)) for pattern in patterns) for cell in cells if cell)
    return known >= min(2, len(cells))


def is_number(cell: str | None) -> bool:
    return bool(cell and re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", cell[:400]))
