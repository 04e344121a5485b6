"""Keep an alarm to the heart of its incident.

Long windows raise the risk for hundreds of rows around a large fault. Those rows should rank above
ordinary ones, yet not be flagged. So risk that is well below a nearby peak is pressed, in order,
into the band just under the threshold.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from .data.rows import Floats

_HEART = 0.55  # Of the nearby peak.
_BAND = 0.85  # Of the threshold.


@dataclass(frozen=True)
class Focus:
    """Fixed at fit, so that moving the threshold later leaves the scores alone."""

    threshold: float
    reach: int
    """How far on either side a peak counts as nearby."""

    def gain(self, risk: Floats) -> Floats:
        """Return the factor, at most 1, that turns each row's system risk into its score."""
        gain, low = np.ones_like(risk), _BAND * self.threshold
        high = np.flatnonzero(risk > low)
        if self.reach and low > 0 and len(high):
            peak = maximum_filter1d(risk, 2 * self.reach + 1, mode="nearest")[high]
            cut, raw = np.maximum(self.threshold, _HEART * peak), risk[high]
            pressed = low + (self.threshold - low) * (raw - low) / (cut - low)
            gain[high] = np.where(raw < cut, pressed, self.threshold + raw - cut) / raw
        return gain
