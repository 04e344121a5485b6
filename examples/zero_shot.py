"""Use Chronos-2 as the backbone, with no training. The first run downloads 478 MB."""

import argparse

from darts.models import Chronos2Model
from telemetry import pump

from pyod_fold import FOLD

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--local-dir", help="a folder that holds the checkpoint")
chronos = Chronos2Model(64, 32, local_dir=parser.parse_args().local_dir)

flow = pump(10)["flow"]
print(FOLD(backbone=chronos).fit(flow[:1200]).alarms(flow).to_string())
