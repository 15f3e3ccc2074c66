"""All that rewritten code calls. Outside a trace, each does what plain Python does."""

# ruff: noqa: F401

from minigraph.capture.interception.calls import (
    call_on_generator,
    callee,
    callee_of_list,
    class_of,
    header,
)
from minigraph.capture.interception.stores import (
    augmented,
    container,
    owner,
    read,
    read_unlisted,
    rebinding,
)
from minigraph.capture.interception.tables import OwnList, indexed
from minigraph.capture.statements.appending import appended
from minigraph.capture.statements.attempts import effect, fresh
from minigraph.capture.statements.branches import (
    assertion,
    both,
    choose,
    compare,
    either,
    if_statement,
    negated,
    truth,
)
from minigraph.capture.statements.folds import listed
from minigraph.capture.statements.handlers import Unsuppressed, catching, handling
from minigraph.capture.statements.lists import sliced
from minigraph.capture.statements.loops import for_statement, iterated, while_statement
from minigraph.capture.statements.rounds import elements
from minigraph.capture.texts import f_string, percent
