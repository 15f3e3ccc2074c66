import gc
import signal
import tempfile

import pytest
from hypothesis import settings

from tests.support import MODES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A run started in the background ignores SIGINT, and so would its subprocesses. Tests of Ctrl-C
# would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    """Keep kernels out of the user's cache, during collection and in subprocesses too."""
    if hasattr(config, "workerinput"):  # the workers share the folder of the process above them
        return
    folder, patch = tempfile.TemporaryDirectory(prefix="minigraph-"), pytest.MonkeyPatch()
    patch.setenv("MINIGRAPH_CACHE_DIR", folder.name)
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(patch.undo)


def pytest_collection_finish():
    """Or every full collection of garbage would go over the objects of all the tests."""
    gc.freeze()


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.fixture(params=MODES[1:])
def backend(request):
    return request.param
