"""Watch a pump live, with a restart halfway."""

import pickle

from telemetry import pump

from pyod_fold import FOLD

data = pump()
history, live = data[:3000], data[3000:]

detector = FOLD(lookahead=30).fit(history)  # Scores come 30 rows late, and no later.

stream, scored, last_flagged = detector.stream(), 0, -100
for first in range(0, len(live), 10):
    if first == len(live) // 2:
        stream = pickle.loads(pickle.dumps(stream))
    arrived = live[first : first + 10]
    for score in stream.update(arrived):
        if score > detector.threshold_:
            if scored - last_flagged > 60:
                print(f"{arrived.index[-1]}: alarm for {live.index[scored]}")
            last_flagged = scored
        scored += 1

print(detector.alarms(live)[["start", "end", "severity", "channels"]])
