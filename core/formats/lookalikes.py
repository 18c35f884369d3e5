"""Ids that differ where a reader sees no difference, and ids that look like a slip."""

import polars as pl

from core.formats.notation import FORMULA_MARKS, NO_VALUE, SPREADSHEET_ERRORS

_ROUNDED = r"^\d\.\d{1,5}E\+\d\d$"  # Excel keeps six digits of a long number
STRAY_SHARE = 0.1  # of the ids, at the most
SAMPLE = 200


def as_seen(ids: pl.Series) -> pl.Series:
    """`ids` in one Unicode form, with single plain spaces."""
    return ids.str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars()


def unescaped(cells: pl.Series) -> pl.Series:
    """`cells` without the apostrophe that keeps a spreadsheet from running them, as downloads have it."""
    return cells.str.replace(f"^'({FORMULA_MARKS})", "${1}")


def _irregular(ids: pl.Series) -> pl.Series:
    return ids.filter(ids.str.contains(r"[^ -~]|^ | $|  "))


def as_in_graph(ids: pl.Series, keys: pl.Series) -> tuple[pl.Series, list[str]]:
    """A table's `keys`, where each that is none of the `ids` becomes the only one that looks the same; and a note."""
    if ids.dtype != pl.String or keys.dtype != pl.String:
        return keys, []
    if keys.str.starts_with("'").any():
        plain = unescaped(keys)
        keys = plain.zip_with(plain.is_in(ids.implode()) & ~keys.is_in(ids.implode()), keys)
    if not (len(_irregular(keys)) or len(_irregular(ids))):
        return keys, []
    strays, missed = (
        these.filter(~these.is_in(those.implode())).unique(maintain_order=True).to_frame(name)
        for name, these, those in (("key", keys, ids), ("id", ids, keys))
    )
    strays, missed = (frame.with_columns(seen=as_seen(frame.to_series())) for frame in (strays, missed))
    twins = strays.join(missed.filter(pl.col("seen").is_unique()), on="seen", maintain_order="left")
    if not len(twins):
        return keys, []
    note = f"{len(twins):,} id(s), such as {twins['id'][0][:40]!r}, were matched despite their spacing or Unicode form."
    return keys.replace(twins["key"], twins["id"]), [note]


def without_fixed_spaces(ids: pl.Series) -> pl.Series | None:
    """The distinct `ids`, where one with a no-break space becomes its twin with a plain one. None if none has one."""
    if ids.dtype != pl.String or not (has_one := ids.str.contains("\xa0", literal=True)).any():
        return None
    plain = ids.str.replace_all("\xa0", " ", literal=True).str.strip_chars(" ")
    is_twin = has_one & plain.is_in(ids.implode())
    return plain.zip_with(is_twin, ids) if is_twin.any() else None


def notes_on_ids(ids: pl.Series) -> list[str]:
    """On those of a graph's distinct `ids` that are taken as they stand, but may not be meant so."""
    if ids.dtype != pl.String:
        return []
    notes = []
    if len(odd := _irregular(ids)):
        seen = as_seen(odd)
        if len(twins := odd.filter(seen.is_duplicated() | ((seen != odd) & seen.is_in(ids.implode())))):
            notes.append(
                f"Some ids, such as {twins[0][:40]!r}, differ from another only in spacing or Unicode form. "
                "They are different nodes."
            )
    if len(gaps := ids.filter(ids.is_in([*NO_VALUE, *SPREADSHEET_ERRORS]))):
        notes.append(f"{gaps[0]!r} was taken for a node. If it stands for none, remove its rows.")
    sample = ids.gather_every(max(len(ids) // SAMPLE, 1)).to_list()
    if not len(gaps) and sum(cell[:1].isdigit() for cell in sample) >= (1 - STRAY_SHARE) * len(sample):
        if len(rounded := ids.filter(ids.str.contains(_ROUNDED))):
            notes.append(f"A spreadsheet may have rounded ids such as {rounded[0]!r}, and so joined nodes.")
        elif 0 < len(worded := ids.filter(ids.cast(pl.Float64, strict=False).is_null())) <= STRAY_SHARE * len(ids):
            notes.append(
                f"The ids are numbers, but for {len(worded):,} such as {worded[0][:40]!r}. Those are nodes too."
            )
    return notes
