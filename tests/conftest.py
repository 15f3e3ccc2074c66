import pytest
from hypothesis import settings

from tests.support import MODES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.fixture(params=MODES[1:])
def backend(request):
    return request.param
