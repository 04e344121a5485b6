"""The methods, on arrays and tensors. Nothing here knows PyOD or Darts.

Data flows one way: rows -> standardise -> windows -> views -> stress -> risk -> threshold ->
alarms. `fit` builds a `Model` for a `Method`; `stream` runs it, for batch and live scoring alike.
"""
