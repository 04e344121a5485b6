"""What each reading was expected to be, and whether it is plainly wrong.

A seasonal profile and a robust autoregression forecast each row. A reading outside the band is
masked: it is flagged, and its forecast takes its place. That feedback makes this a sequential
scan, so the package works on the host, on arrays of (channels, time) with NaN for what is missing.
"""
