"""Appending to a list inside a region, which branches on whether its arrays must grow."""

from dataclasses import replace
from typing import Any

from minigraph.capture.statements.attempts import is_shared
from minigraph.capture.statements.branches import choose
from minigraph.capture.statements.lists import GrowingList, as_growing, growing
from minigraph.ops.control.calling_convention import owned
from minigraph.ops.joining import concat


def with_room(items: GrowingList, extra: Any) -> GrowingList:
    """With room for `extra` more items. Doubling keeps the cost of each append constant."""
    needed = items.length + extra
    buffers = choose(
        needed > items.capacity,
        lambda: tuple(concat([each.buffer, each.blank(needed)]) for each in items.columns),
        lambda: tuple(owned(each.buffer) for each in items.columns),
    )
    return replace(items.with_buffers(buffers, items.length), has_room=False)


def appended(items: Any, item: Any) -> Any:
    """`items.append(item)`, for a variable that is the only reference to its list."""
    if type(items) is not GrowingList and not is_shared(items):
        items.append(item)
        return items
    held = growing(items, as_growing([item]))
    roomy = held if held.has_room else with_room(held, 1)
    return roomy.stored(held.length, item, held.length + 1, held.has_room)
