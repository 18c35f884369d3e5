"""Whether two columns' names mean one kind of thing, as `employee` and `manager` do, or two, as `user` and `film`."""

import re
from typing import Literal

# Two words of one line can name the same node. Two of different lines cannot.
_KINDS = [
    "user customer client person people member actor author student teacher reader reviewer rater voter patient doctor"
    " player employee manager supervisor boss friend colleague mentor advisor buyer seller lender borrower visitor"
    " listener viewer respondent participant investor director legislator senator developer contributor",
    "item product movie film book song track album game video recipe app joke anime sku asin isbn",
    "document doc paper article publication patent page post thread review question reference",
    "word term token keyword tag hashtag topic skill ingredient",
    "event meeting course project bill committee club order basket transaction session",
    "gene protein tf regulator",
    "disease phenotype symptom",
    "drug compound",
    "plant flower",
    "pollinator bee insect",
    "site location place venue restaurant hotel store business",
]
_KIND_OF = {word: kind for kind, line in enumerate(_KINDS) for word in line.split()}
# The two roles in a relation among one kind of thing, whatever that is.
_ROLE = re.compile(
    "source|src|from|sender|ego|origin|orig|start|tail|head|parent|pre|home|winner|predator|exporter|in|first|left"
    "|target|tgt|trg|dst|dest|destination|to|receiver|recipient|alter|end|child|post|away|loser|prey|importer|out"
    "|second|right"
)
# These head columns too, but do not tell whether those hold one kind of thing or two.
_PART = re.compile(
    "subject|predicate|object|caller|callee|mentee|advisee|trainee|coach|employer|subordinate|nominator|nominee"
    "|husband|wife|spouse|mother|father|giver|donor|payer|payee|owner|company|supplier|host|parasite|cause|effect"
)
_FILLER = re.compile(r"n?id|idx|index|name|no|number|key|code|.?")
SHARED_STEM = 3  # letters, as in citing and cited


def _words(name: str) -> list[str]:
    """`ratedMovie_IDs` is "rated" and "movie"."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", name)]
    stems = [next((stem for stem in _stems(word) if stem in _KIND_OF), word) for word in words]
    return [stem for stem in stems if not _FILLER.fullmatch(stem.removesuffix("s"))]


def _stems(word: str) -> tuple[str, ...]:
    return word, word.removesuffix("s"), word.removesuffix("id"), word.removesuffix("name")


def is_kind(name: str | None) -> bool:
    """Whether `name` is one word for a kind of thing, perhaps with `id` after it. `user7` is a node."""
    name = name or ""
    return len(words := _words(name)) == 1 and words[0] in _KIND_OF and not re.search(r"\d", name)


def is_role(name: str) -> bool:
    """Whether `name` is one word for a kind of thing, or for a part that it plays in a relation."""
    return is_kind(name) or bool(_ROLE.fullmatch(name.lower()) or _PART.fullmatch(name.lower()))


def kinds_named(first: str, second: str) -> Literal["one", "two", "unknown"]:
    """How many kinds of thing the columns called `first` and `second` hold."""
    these, those = _words(first), _words(second)
    if not (these and those) or {*these} & {*those} or all(any(map(_ROLE.fullmatch, one)) for one in (these, those)):
        return "one"
    kinds = {_KIND_OF.get(words[-1]) for words in (these, those)}
    if None not in kinds:
        return "one" if len(kinds) == 1 else "two"
    return "one" if these[-1][:SHARED_STEM] == those[-1][:SHARED_STEM] else "unknown"
