"""What only a fresh process can show."""

import subprocess
import sys

import pytest

PEAK_MEMORY = """
import numpy, torch, pyod_fold

def peak():
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

torch.set_num_threads(1)
values = numpy.random.default_rng(0).standard_normal(1_200_000)
kinds = pyod_fold.FOLD, pyod_fold.CyFA, pyod_fold.SpectralCyFA
detectors = [kind().fit(values[:2000]) for kind in kinds]
for detector in detectors:
    detector.decision_function(values[:300_000])
before = peak()
for detector in detectors:
    detector.decision_function(values)
print((peak() - before) / values.nbytes)
torch.from_numpy(values).float().unfold(0, 32, 1).clone()
print((peak() - before) / values.nbytes)
"""

NOWHERE_TO_WRITE = """
import tempfile

def refuse(*arguments, **options):
    raise PermissionError("read-only")

tempfile.TemporaryFile = refuse  # How Numba tries each folder. Permissions do not bind root.
import numpy
from pyod_fold.core.expectation import robust
print(*robust.median(numpy.arange(201.0)[None]))
"""


def printed(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [float(word) for word in done.stdout.split()]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_follows_the_data():
    scoring, copying_short_windows = printed(PEAK_MEMORY)
    assert scoring < 5 < copying_short_windows


def test_a_read_only_install_works():
    assert printed(NOWHERE_TO_WRITE) == [100]


def test_darts_and_plotting_load_only_when_they_are_used():
    program = """
import sys, numpy, pyod_fold
detector = pyod_fold.FOLD().fit(numpy.arange(100.0))
print(*(int(name in sys.modules) for name in ("darts", "matplotlib.figure")))
detector.plot(numpy.arange(100.0))
print(int("matplotlib.figure" in sys.modules))
"""
    assert printed(program) == [0, 0, 1]
