"""All that rewritten code calls. Outside a trace, each does what plain Python does."""

# ruff: noqa: F401

from minigraph.front.statements.attempts import effect, fresh
from minigraph.front.statements.branches import (
    assertion,
    both,
    choose,
    compare,
    either,
    if_statement,
    negated,
    truth,
)
from minigraph.front.statements.calls import (
    call_on_generator,
    callee,
    callee_of_list,
    class_of,
    header,
)
from minigraph.front.statements.folds import listed
from minigraph.front.statements.handlers import Unsuppressed, catching, handling
from minigraph.front.statements.lists import appended, sliced
from minigraph.front.statements.loops import for_statement, iterated, while_statement
from minigraph.front.statements.rounds import elements
from minigraph.front.statements.stores import (
    augmented,
    container,
    owner,
    read,
    read_unlisted,
    rebinding,
)
from minigraph.front.statements.tables import OwnList, indexed
from minigraph.front.viewing.texts import f_string, percent
