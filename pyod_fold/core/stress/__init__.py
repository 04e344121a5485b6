"""From what views measure in windows to calibrated stress on each row."""
