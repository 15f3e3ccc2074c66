"""What must hold of a block before and after every pass."""

from minigraph.core.base.mode import quietly
from minigraph.core.graph.inference import infer
from minigraph.core.graph.ir import remove_dead_code
from minigraph.core.graph.sizes import same, symbol_name, symbols_in
from minigraph.executor.passes import PASSES


def verify(block):
    """The block is in SSA order, its symbols are bound, and inference gives each node's specs."""
    defined = set(block.inputs)
    assert len(defined) == len(block.inputs), "an input is listed twice"
    bound = set(symbols_in(size for value in block.inputs for size in value.shape))
    # The symbols that are bound once a value is made, in whatever order the nodes run.
    fed, known = frozenset(bound), {}

    def check_defined(values):
        for value in values:
            if value.constant is None:
                assert value in defined, f"{value} is read before it is made"
            else:
                assert (value.constant.shape, value.constant.dtype) == (value.shape, value.dtype)
                assert not value.constant.flags.writeable, "a constant can be changed"

    for node in block.nodes:
        check_defined(node.needs)
        before = fed.union(*(known.get(value, ()) for value in node.needs))
        assert all(each.symbols <= before for each in node.conditions), f"{node} checks too early"
        then = before | symbols_in(size for value in node.outputs for size in value.shape)
        known.update(dict.fromkeys(node.outputs, then))
        dtypes = [value.dtype for value in node.inputs]
        call = infer(node.op, [value.shape for value in node.inputs], dtypes, node.attrs)
        assert list(call.dtypes) == dtypes, f"{node} has an operand that is not promoted"
        for value, spec in zip(node.outputs, call.results, strict=True):
            assert value not in defined and value.constant is None, f"{value} is made twice"
            defined.add(value)
            assert (value.dtype, len(value.shape)) == (spec.dtype, spec.ndim), f"{node}: not {spec}"
            for size, inferred in zip(value.shape, spec.shape, strict=True):
                if inferred is None:
                    assert node.binds and symbol_name(size) not in bound, f"{size} is bound twice"
                    bound.add(symbol_name(size))
                else:
                    assert same(size, inferred), f"{node}: not {spec}"
                    assert symbols_in([size]) <= bound, f"{size} is not bound"
    check_defined(block.outputs)


def after(passes, graph):
    """The graph's block after `passes`, verified around each."""
    block = graph._builder.block()
    specs = [value.spec for value in block.outputs]
    verify(block)
    for each in passes:
        block = quietly(each, block)
        verify(block)
        assert [value.spec for value in block.outputs] == specs
    return block


def optimised(graph, backend):
    return after([remove_dead_code, *PASSES[backend]], graph)
