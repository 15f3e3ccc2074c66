"""Stage 4, for ops that are not loop nests: binds them to kernels of their own, in `llvm`.

An op names its routine with `AsRoutine`.
"""

from functools import partial

from minigraph.executor.routines import (
    convolution,
    cumulative,
    draws,
    packed_product,
    product,
    sizes,
    sort,
)
from minigraph.executor.schedule.steps import Routine

ROUTINES = {
    "product": Routine(product.bind, product.refusal),
    "packed_product": Routine(packed_product.bind, packed_product.refusal, takes_epilogue=True),
    "convolution": Routine(convolution.bind, convolution.refusal, takes_epilogue=True),
    "weight_gradient": Routine(convolution.bind_weight_gradient),
    "cumulative_sum": Routine(partial(cumulative.bind, "add"), cumulative.refusal),
    "cumulative_prod": Routine(partial(cumulative.bind, "mul"), cumulative.refusal),
    "sort": Routine(sort.bind, sort.refusal),
    "draw": Routine(draws.bind, draws.refusal),
    "size": Routine(sizes.bind_size),
    "arange": Routine(sizes.bind_arange, sizes.refusal_to_count),
    "position": Routine(sizes.bind_position),
    "unfilled": Routine(lambda w, node, **_: [w.new_memory(node.outputs[0])]),
    "nothing": Routine(lambda *_, **__: ()),
}
