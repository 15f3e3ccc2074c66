"""`Drawable`: `draw`, `to_dot` and `to_networkx` for graphs, plans and profiles."""

import importlib.util
import os
from pathlib import Path
from typing import Any

from minigraph.core.base.atomic_files import replacing
from minigraph.core.base.errors import AttrError
from minigraph.core.base.locations import located
from minigraph.core.graph.ir import Block
from minigraph.display import diagram, dot
from minigraph.display.clusters import Cluster

_MOST_NODES_INLINE = 300
_MOST_ON_A_PAGE = {"nodes": 20_000, "boxes and arrows": 100_000}
_MOST_IN_A_PICTURE = {"nodes": 5000, "boxes and arrows": 25_000}


def _check_size(count: int, what: str, form: str) -> None:
    if count > (most := (_MOST_ON_A_PAGE if form == "html" else _MOST_IN_A_PICTURE)[what]):
        other = ".html" if count <= _MOST_ON_A_PAGE[what] else ".dot"
        problem = f"cannot draw {count:,} {what} as .{form}: the limit is {most:,}"
        raise AttrError(located(f"{problem}. Print the graph, or draw it as {other}"))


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
        """Write a page to explore (`.html`), DOT text (`.dot`), or a picture.

        A picture is `.svg`, `.png` or `.pdf`, and needs the `viz` extra.
        """
        form = dot.picture_format(path)
        content = self.to_dot().encode() if form == "dot" else self._laid_out(form, Path(path).stem)
        with replacing(path) as file:
            file.write(content)

    def _laid_out(self, form: str, title: str) -> bytes:
        block, labels = self._subject()
        _check_size(block.node_count(), "nodes", form)
        boxes, arrows = diagram.opened(block, labels)
        _check_size(len(boxes) + len(arrows), "boxes and arrows", form)
        if form != "html":
            return dot.render(dot.to_dot(boxes, arrows, self._clusters()), form)
        from minigraph.display.page import page

        return page(title, boxes, arrows, self._clusters()).encode()

    def _repr_svg_(self) -> str | None:
        """Jupyter shows this, or the text if it is None."""
        small = self._subject()[0].node_count() <= _MOST_NODES_INLINE
        if small and importlib.util.find_spec("pygraphviz"):
            return dot.render(self.to_dot(), "svg").decode()
        return None

    def __repr__(self) -> str:
        return str(self)
