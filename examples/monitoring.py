"""From a CSV to live, named alarms. Without an argument, the CSV is a generated pump's."""

import io
import sys

import pandas as pd
from telemetry import pump

from pyod_fold import FOLD

csv = sys.argv[1] if sys.argv[1:] else io.StringIO(pump().to_csv())

data = pd.read_csv(csv)
history, live = data[: len(data) // 2], data[len(data) // 2 :]
monitor = FOLD().fit(history).monitor(history)
for row in live.to_dict("records"):
    for alarm in monitor.update(row):
        print(alarm)
