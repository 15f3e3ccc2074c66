import pytest

from tests.compat.snippets import WAYS, check, check_refusal, each


@each(
    """
    np.reshape(m, (2, -1)), np.reshape(c, (4, 6), order="F")
    np.ravel(c), np.ravel(m, "F"), np.ravel(s), np.ravel(m[:0])
    np.transpose(c), np.transpose(c, (1, 0, 2)), np.permute_dims(m, (1, 0)), np.matrix_transpose(c)
    np.swapaxes(c, 0, -1), np.moveaxis(c, [0, 1], [-1, 0]), np.rollaxis(c, 2), np.rollaxis(c, 0, 3)
    np.squeeze(m[None, :, None]), np.squeeze(m[None], 0), np.expand_dims(m, (0, -1))
    np.atleast_1d(s), *np.atleast_2d(s, v, c), *np.atleast_3d(s, v, m, c)
    np.broadcast_to(v, (2, 6)), *np.broadcast_arrays(m, c, 1)
    np.flip(c), np.flip(c, (0, 2)), np.fliplr(m), np.flipud(v)
    np.rot90(m), np.rot90(m, 2), np.rot90(c, -1, (2, 1)), np.rot90(m, 4)
    np.roll(m, 5), np.roll(m, -1, 1)
    np.roll(c, (1, 2), (0, 2)), np.roll(m, (1, 2)), np.roll(v, i[0])
    np.tile(v, 2), np.tile(m, (2, 1, 2))
    np.repeat(m, 2), np.repeat(m, [1, 0, 2], 0), np.repeat(s, 3)
    np.pad(m, 1), np.pad(v, (2, 1), "edge"), np.pad(m, ((0, 1), (2, 0)), constant_values=s)
    np.pad(m, 2, mode="reflect"), np.pad(i, 7, "wrap"), np.pad(v, 1, "symmetric")
    w = np.lib.stride_tricks.sliding_window_view; w(v, 3), w(m, (2, 2)), w(c, (2, 2), (-1, -1))
    np.concatenate([v, i]), np.concatenate((m, m), 1), np.concat([m, s], axis=None)
    np.concatenate([v, [1, 2]], dtype="f4"), np.stack([v, i], 1)
    np.vstack([v, i]), np.vstack([m, m[0]])
    np.hstack([s, v, 1]), np.hstack([m, m]), np.dstack([m, m])
    np.column_stack([v, i]), np.column_stack([m, m[:, 0]]), np.append(m, 1), np.append(m, m, 0)
    np.block([[m, m], [m[:1], m[:1]]]), np.block([v, 1, s]), np.block([[s, 1], [2, s]])
    *np.split(v, 3), *np.split(m, [1, 3, 9], 1), *np.array_split(v, 4), *np.array_split(m, 5)
    *np.hsplit(m, 2), *np.hsplit(v, [2]), *np.vsplit(m, 3), *np.dsplit(c, 2)
    """,
    [*WAYS, "symbolic"],
)
@pytest.mark.filterwarnings("ignore:np.append converted Python numeric:FutureWarning")
def test_values_and_dtypes_are_numpys(way, snippet):
    check(way, snippet)


@each(
    """
    np.r_[v, 0, 1:4], np.r_[i, 1], np.r_[s, 0.5], np.r_[0:1:3j, v], np.r_["1", m, m], np.r_[v]
    np.r_["0,2", v, v], np.r_["1,2,0", v, v], np.c_[v, i], np.c_[m, m[:, 0]], np.c_[s, 1], np.c_[v]
    """,
    ["jit"],
)
def test_concatenators(way, snippet):
    check(way, snippet)


@each(
    """
    np.reshape(m.T, -1, order="A"), np.ravel(m.T, "K"), np.ravel(m.T, "A")
    np.concatenate(c), np.stack(c, -1), np.unstack(m, axis=1), np.split(v, np.array([1, 4]))
    """
)
def test_uses_that_need_known_sizes(way, snippet):
    check(way, snippet)


@each(
    """
    np.ravel(m)[1] = 9; m
    np.ravel(v[::2])[1] = 9; v
    np.ravel(m.T)[1] = 9; m
    np.ravel(m.T, "F")[1] = 9; m
    np.reshape(m.T, (2, 6), order="F")[1] = 9; m
    np.rot90(m)[0] = 9; np.fliplr(m)[1, 0] = 7; m
    np.atleast_3d(v)[0, 1] = 9; np.squeeze(m[None])[0] = 7; np.swapaxes(c, 0, 1)[1] = 5; v
    np.split(m, 2, 1)[1][...] = 9; np.array_split(v, 4)[0][...] = 7; m
    np.concatenate([v])[0] = 9; np.block([v])[1] = 9; np.tile(v, 1)[2] = 9; np.roll(v, 0)[3] = 9; v
    np.pad(v, 0)[0] = 9; np.repeat(v, 1)[1] = 9; np.vstack([v])[0, 2] = 9; v
    """
)
def test_views_and_copies_are_numpys(way, snippet):
    check(way, snippet)


@each(
    """
    np.reshape(m, 5)
    np.ravel(m, "X")
    np.swapaxes(m, 0, 2)
    np.rollaxis(m, 0, 3)
    np.squeeze(m, 0)
    np.fliplr(v)
    np.rot90(m, 1, (0, 0))
    np.pad(v, -1)
    np.pad(v, 1, "edge", constant_values=1)
    np.lib.stride_tricks.sliding_window_view(m, 2)
    np.concatenate([v, m])
    np.concatenate([v, v], dtype=int)
    np.block([[v], v])
    np.block([v, (v, v)])
    np.split(v, 4)
    np.array_split(v, 0)
    np.vsplit(v, 2)
    """
)
def test_bad_calls_are_refused(way, snippet):
    check_refusal(way, snippet)
