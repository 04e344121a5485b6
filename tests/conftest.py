import matplotlib
import pytest
import torch
from hypothesis import settings
from matplotlib import pyplot
from threadpoolctl import threadpool_limits

from benchmarks.synthetic import waves
from pyod_fold import FOLD, CyFA, SpectralCyFA

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")
# The tests run in two processes.
torch.set_num_threads(1)
threadpool_limits(1)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(params=[FOLD, CyFA, SpectralCyFA], scope="session")
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def normal():
    values = waves(1500, 3)
    values.flags.writeable = False
    return values


@pytest.fixture(scope="session")
def faulty():
    """Channel 1 is offset in rows 1200 to 1240."""
    values = waves(2500, 3, seed=1)
    values[1200:1240, 1] += 4
    values.flags.writeable = False
    return values


@pytest.fixture(scope="session")
def fitted(kind, normal):
    return kind().fit(normal)
