"""ONNX's backend interface."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from minigraph.core.base.errors import AttrError, FeedError, GraphFileError
from minigraph.core.base.locations import located
from minigraph.core.graph.dtypes import Array
from minigraph.core.graph.ir import Value
from minigraph.core.graph.spec import Spec
from minigraph.executor.executor import Executor
from minigraph.executor.feeds import bind_feed
from minigraph.front.graph import Graph
from minigraph.onnx.importing import schemas
from minigraph.onnx.importing.loading import Model
from minigraph.onnx.importing.rules import NotConstantError, declared_shape

_MOST_GRAPHS = 32


class Prepared(base.BackendRep):
    """A model, with a graph for each set of shapes and of fed axes that it has been run on."""

    def __init__(self, model: Model, executor: Executor) -> None:
        self._model, self._executor = model, executor
        self._fixed: frozenset[str] = frozenset()  # the inputs whose values a graph must know
        self._graphs: dict[Any, Graph] = {}

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or name. `inputs` is a list in the model's order, or a dict."""
        feed = self._checked(inputs)
        graph, names = self._graph(feed), self._model.body.outputs
        results = self._executor.run(graph, {name: feed[name] for name in graph.inputs}, names)
        return base.namedtupledict("Outputs", names)(*results)

    def _checked(self, inputs: Any) -> dict[str, Array]:
        model = self._model
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(arrays) != len(model.inputs):
                raise FeedError(located(f"expected {model.inputs}, but got {len(arrays)} inputs"))
            inputs = dict(zip(model.inputs, arrays, strict=True))
        values = {}
        for name in model.body.inputs:
            if name in inputs or name in model.inputs:
                spec, shape = model.declared(name, needs_rank=False), None
                # Named sizes are free here, as they are in other runtimes.
                if (declared := declared_shape(model.body.types[name])) is None:
                    shape = np.shape(inputs.get(name, 0))
                else:
                    free = (f"{name}.shape[{axis}]".lstrip("?") for axis in range(len(declared)))
                    pairs = zip(declared, free, strict=True)
                    shape = tuple(size if isinstance(size, int) else own for size, own in pairs)
                values[name] = Value(Spec(shape, spec.dtype), name)
        bound, _ = bind_feed(values, list(values.values()), set(), inputs)
        return {name: bound[value] for name, value in values.items()}

    def _graph(self, feed: Mapping[str, Array]) -> Graph:
        while True:
            fixed = {name: np.array(x) for name, x in feed.items() if name in self._fixed}
            key = tuple((n, x.shape, n in fixed and x.tobytes()) for n, x in feed.items())
            if graph := self._graphs.get(key):
                return graph
            specs = {name: Spec(x.shape, x.dtype) for name, x in feed.items() if name not in fixed}
            try:
                graph = self._model.build(specs, fixed)
            except NotConstantError as error:
                if error.inputs <= fixed.keys():
                    raise
                self._fixed |= error.inputs
                continue
            if graph._builder.states:
                # A Dropout draws nothing if it is fed a ratio of 0, or told that it does not train.
                if switches := {name for name in specs if feed[name].size == 1}:
                    self._fixed |= switches
                    continue
                raise GraphFileError(
                    "the model draws random numbers, so no two backends would agree on its "
                    "results; run it with minigraph.onnx.load"
                )
            if len(self._graphs) >= _MOST_GRAPHS:
                self._graphs.clear()
            self._graphs[key] = graph


class Backend(base.Backend):
    """Runs ONNX models for ONNX's own tools. `backend` and `threads` are those of `Executor`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: Any, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except (GraphFileError, AttrError):
            return False
        return True

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **kwargs: Any) -> Prepared:
        if not cls.supports_device(device):
            raise AttrError(located(f"the only device is 'CPU', not {device!r}"))
        read = Model(model)
        for name in read.inputs:
            read.declared(name, needs_rank=False)
        return Prepared(read, Executor(kwargs.get("backend", "native"), kwargs.get("threads")))

    @classmethod
    def run_node(
        cls, node: Any, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        names = list(filter(None, node.input))
        if not isinstance(inputs, Mapping):
            if len(inputs) != len(names):
                raise FeedError(located(f"expected {names}, but got {len(inputs)} inputs"))
            inputs = dict(zip(names, inputs, strict=True))
        helper = onnx.helper
        codes = {n: helper.np_dtype_to_tensor_dtype(np.asarray(x).dtype) for n, x in inputs.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [helper.make_tensor_value_info(name, code, None) for name, code in codes.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.get("opset_version", schemas.NEWEST.get(node.domain, 1))
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(inputs)
