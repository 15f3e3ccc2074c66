"""The ways of looking that graphs and plans share."""

import importlib.util
import os
from pathlib import Path
from typing import Any

from minigraph.core.errors import AttrError
from minigraph.core.ir import Block
from minigraph.look import diagram, dot
from minigraph.look.dot import Cluster

__all__ = ["Cluster", "Drawable"]

_MOST_NODES_INLINE = 300


class Drawable:
    def _subject(self) -> tuple[Block, list[str]]:
        """The block, and a name for each of its outputs."""
        raise NotImplementedError

    def _clusters(self) -> list[Cluster]:
        return []

    def to_dot(self) -> str:
        """The graph in Graphviz's DOT language."""
        return dot.to_dot(*diagram.opened(*self._subject()), self._clusters())

    def to_networkx(self) -> Any:
        """A `networkx.DiGraph` of inputs, nodes and outputs, with `op`, `shape` and `dtype`."""
        return diagram.to_networkx(*diagram.diagram(*self._subject()))

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Write a picture: `.svg`, `.png` or `.pdf`. This needs the `viz` extra."""
        picture = dot.picture_format(path)
        if (count := self._subject()[0].node_count()) > dot.MOST_BOXES:
            raise AttrError(
                f"cannot draw {count} nodes: the limit is {dot.MOST_BOXES}. Print the graph, or "
                "lay out its to_dot() yourself"
            )
        Path(path).write_bytes(dot.render(self.to_dot(), picture))

    def _repr_svg_(self) -> str | None:
        """Jupyter shows this, or the text if it is None."""
        small = self._subject()[0].node_count() <= _MOST_NODES_INLINE
        if small and importlib.util.find_spec("pygraphviz"):
            return dot.render(self.to_dot(), "svg").decode()
        return None

    def __repr__(self) -> str:
        return str(self)
