import numpy as np
import pytest

import minigraph as mg


def test_the_dtypes_are_numpys():
    ours, numpys = mg.__array_namespace_info__(), np.__array_namespace_info__()
    assert ours.default_dtypes() == numpys.default_dtypes()
    for kind in (None, "integral", ("bool", "real floating")):
        assert ours.dtypes(kind=kind) == numpys.dtypes(kind=kind)


def test_a_tensor_names_its_namespace_and_stays_on_its_device():
    x, info = mg.ones(2), mg.__array_namespace_info__()
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2025.12") is mg
    assert info.devices() == (info.default_device(),) == (x.device,)
    assert x.to_device(x.device) is x
    with pytest.raises(ValueError, match="only device"):
        x.to_device("cuda")
    with pytest.raises(ValueError, match="api_version"):
        x.__array_namespace__(api_version="1999.01")
