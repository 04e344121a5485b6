"""Slow, obvious twins of the fast kernels. Nothing here imports the product."""

import numpy as np
import torch
from torchdiffeq import odeint


def fold_equation(stress, alpha, beta, gamma):
    """Step torchdiffeq along the equation itself, one row at a time."""
    z, path = torch.zeros(1, dtype=torch.float64), []
    for s in stress:
        field = lambda _, z, s=s: alpha * s - beta * z**2 - gamma * z  # noqa: E731
        z = odeint(field, z, torch.tensor([0.0, 1.0]).double(), rtol=1e-9, atol=1e-12)[1]
        path.append(z.item())
    return np.array(path)


def nearest_distances(queries, remembered, allowed):
    return np.array(
        [
            min(np.sqrt(np.mean((query - one) ** 2)) for one in remembered[allowed[row]])
            for row, query in enumerate(queries)
        ]
    )


def spread(values, ends, span, rows):
    """Give each row the mean value of the windows that cover it."""
    covering = [
        [v for v, end in zip(values, ends, strict=True) if end - span <= t < end] for t in rows
    ]
    return np.array([np.mean(each) for each in covering])


def vus_pr(labels, scores, window):
    n = len(labels)
    edges = np.flatnonzero(np.diff(np.r_[0, labels, 0]))
    anomalies = list(zip(edges[::2], edges[1::2] - 1, strict=True))
    thresholds = np.sort(scores)[::-1][np.linspace(0, n - 1, 250).astype(int)]
    areas = []
    for width in range(window + 1):
        half, weights, widened = width // 2, np.zeros(n), []
        for first, last in anomalies:
            for k in range(1, half + 1):
                for row in (first - k, last + k):
                    if 0 <= row < n and not labels[row]:
                        weights[row] += np.sqrt(1 - k / width)
            if widened and first - half <= widened[-1][1]:
                widened[-1][1] = last + half
            else:
                widened.append([max(0, first - half), last + half])
        area = previous = 0
        for threshold in thresholds:
            flagged = scores >= threshold
            hits, near = labels[flagged].sum(), np.minimum(weights, 1)[flagged].sum()
            found = np.mean([flagged[first : last + 1].any() for first, last in widened])
            recall = min(1, (hits + near) / (labels.sum() + near / 2)) * found
            area += (recall - previous) * (hits + near) / flagged.sum()
            previous = recall
        areas.append(area)
    return np.mean(areas)


def autoregression(readings, weights, intercept, lags, spans):
    """Forecast each reading from those before it, with a forecast in the place of each NaN."""
    past, averages, forecasts = [readings[0]] * (lags + 1), [readings[0]] * len(spans), [0.0]
    for count, reading in enumerate(readings[1:], 2):
        forecasts.append(intercept + np.dot(weights, [*past[: -lags - 1 : -1], *averages]))
        past.append(forecasts[-1] if np.isnan(reading) else reading)
        averages = [
            a + (past[-1] - a) / min(s, count) for a, s in zip(averages, spans, strict=True)
        ]
    return np.array(forecasts)


def tail_members(values, lone, wide, narrow, near):
    """Mark the values within `wide` whose neighbours, but for lone ones, are within `narrow`."""
    strays = [
        row
        for row, value in enumerate(values)
        if not lone[row] and (value < -narrow[0] or value > narrow[1])
    ]
    return [
        bool(-wide[0] <= value <= wide[1]) and all(abs(row - other) > near for other in strays)
        for row, value in enumerate(values)
    ]
