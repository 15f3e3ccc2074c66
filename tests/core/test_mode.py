import pytest

import minigraph as mg
from minigraph.core.base.mode import EAGER, Mode, current_mode, in_mode


def test_blocks_that_do_not_nest_each_undo_their_own_change():
    first, second = mg.no_grad(), mg.debug_nans()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert current_mode() == EAGER._replace(debugs_nans=True)
    second.__exit__(None, None, None)
    assert current_mode() == EAGER


@pytest.mark.parametrize("field", Mode._fields[Mode._fields.index("builder") :])
def test_each_setting_of_ops_closes_the_fast_paths(field):
    with in_mode(**{field: object()}):
        assert not current_mode().is_plain
    assert current_mode().is_plain
