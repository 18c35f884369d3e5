"""The few items with the largest keys, as they come by."""

from core.kernels.compiled import kernel
from core.things.arrays import Floats, Ints


@kernel(allocates=False, inlined=True)
def keep_if_large(items: Ints, keys: Floats, count: int, item: int, key: float) -> int:
    """Put `item` among the first `count` of `items`, which stand by falling `keys`, unless its `key` is too small.

    There is room for as many as `keys` is long. Returns the new count.
    """
    if count == len(keys) and key <= keys[count - 1]:
        return count
    count = min(count + 1, len(keys))
    place = count - 1
    while place and keys[place - 1] < key:
        items[place], keys[place], place = items[place - 1], keys[place - 1], place - 1
    items[place], keys[place] = item, key
    return count
