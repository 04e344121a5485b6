import json

import matplotlib
import pandas as pd
import pytest
import torch
from hypothesis import settings
from matplotlib import pyplot
from safetensors.torch import save_file
from threadpoolctl import threadpool_limits

from benchmarks.synthetic import waves
from pyod_fold import FOLD, CyFA, SpectralCyFA

collect_ignore = ["second_device.py"]  # Importing it would change torch for all tests.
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


@pytest.fixture(scope="session")
def tiny_chronos(tmp_path_factory):
    """A folder with a Chronos-2 checkpoint of random weights."""
    from darts.models.forecasting.chronos2_model import _Chronos2Module

    chronos = dict.fromkeys(["input_patch_size", "input_patch_stride", "output_patch_size"], 16)
    chronos |= {"context_length": 64, "time_encoding_scale": 64, "max_output_patches": 4}
    chronos |= {"quantiles": [0.1, 0.5, 0.9], "use_reg_token": True}
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config, folder = sizes | {"chronos_config": chronos}, tmp_path_factory.mktemp("chronos")
    (folder / "config.json").write_text(json.dumps(config))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = _Chronos2Module(**config, input_chunk_length=48, output_chunk_length=32)
    save_file(module.state_dict(), folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def clean():
    frame = pd.DataFrame(waves(900, 2), columns=["Flow", "Pressure"])
    frame.loc[700:710, "Flow"] += 5
    return frame


@pytest.fixture(scope="module")
def detector(clean):
    return FOLD().fit(clean[:500])
