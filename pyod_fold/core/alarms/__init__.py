"""From evidence and risk to alarms, in the same way for whole series and for live rows.

A `Watch` follows each channel's episodes, `Incidents` groups them, and a `Tracker` runs both.
"""
