"""Find faults in generated telemetry or in a CSV, print them, and save a plot."""

import argparse

import pandas as pd
from telemetry import pump

from pyod_fold import FOLD
from pyod_fold.reading import read_training

LABEL_COLUMNS = {"anomaly", "changepoint", "is_anomaly", "label"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("csv", nargs="?", help="one row per time step, with or without timestamps")
parser.add_argument(
    "--train", type=float, default=0.4, help="the share of first rows to learn from"
)
parser.add_argument(
    "--time-column", nargs="*", help="the clock: one column, a date and a time of day, or none"
)
parser.add_argument("--decimal", default=".", help="the CSV's decimal mark")
parser.add_argument("--plot", default="alarms.png")
options = parser.parse_args()

try:
    if options.csv:
        with open(options.csv, encoding="utf-8-sig") as file:
            sep = max(",;\t|", key=file.readline().count)
        data = pd.read_csv(options.csv, sep=sep, decimal=options.decimal)
        data = data.drop(columns=[name for name in data if name.strip().lower() in LABEL_COLUMNS])
    else:
        data = pump()
    (table,) = read_training(data, options.time_column)
    detector = FOLD().fit(table.between(0, int(options.train * len(table.rows))))
    alarms = detector.alarms(data)
except (OSError, ValueError) as error:
    raise SystemExit(f"error: {error}") from error

print(alarms.to_string(float_format="%.2f") if len(alarms) else "No alarms.")
detector.plot(data).savefig(options.plot, dpi=100)
print(f"Saved {options.plot}")
