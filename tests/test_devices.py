import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from pyod_fold import FOLD, parameters
from pyod_fold.core.data.rows import Rows


def test_a_second_device_gives_the_cpus_results_in_few_calls_and_its_models_open_without_it():
    command = [sys.executable, "-m", "tests.second_device"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    for name, case in found.items():
        assert case["gap"] < 1e-3, name
        assert case["starts"][0] == case["starts"][1], name
    assert found["FOLD"]["starts"][0] == [700]
    assert 100 < found["FOLD"]["operations"] < 2000
    assert 1 < found["FOLD"]["transfers"] <= 20


@pytest.mark.parametrize(
    ("backbone", "rows", "device"),
    [("linear", 50_000, "cpu"), ("linear", 1 << 20, "cuda"), (torch.nn.Identity(), 500, "cuda")],
)
def test_auto_takes_a_gpu_only_for_heavy_work(backbone, rows, device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    settings = parameters.settings(vars(FOLD(backbone)), [Rows(np.zeros((rows, 1)))])
    assert settings.device.type == device
