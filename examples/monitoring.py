"""Watch a pump live, with a restart halfway."""

import pickle

from telemetry import pump

from pyod_fold import FOLD

data = pump()
history, live = data[:3000], data[3000:]

monitor = FOLD().fit(history).monitor(history)
for number, (time, row) in enumerate(live.iterrows()):
    for alarm in monitor.update(row):
        print(time, alarm)
    if number == len(live) // 2:
        monitor = pickle.loads(pickle.dumps(monitor))

print(monitor.alarms[["start", "end", "channels", "kind", "outcome"]])
