"""The methods, on tensors. Nothing here knows PyOD or Darts.

Data flows one way: rows -> expectation -> standardised block -> backbone and views -> stress ->
risk -> flags -> alarms. `fit` builds a `Model` from a recipe, and `engine.step` runs it.

Tensors are (series, channels, time), or (series, channels, windows, ...). A fitted tensor has a
series axis of size 1, so it serves every series of a batch. Row positions stay on the host, as
NumPy integers.
"""
