"""Bring the plain data of earlier formats up to the current one. Nothing else knows of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .encoding import rebuilt

FORMAT_VERSION = 2

Fields = dict[str, Any]


def migrated(content: Any, version: int) -> Any:
    """Return `content` in the current format."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format version {version}, and this pyod-fold reads "
            f"versions up to {FORMAT_VERSION}. Upgrade pyod-fold to open it."
        )
    return _from_format_1(content) if version == 1 else content


def _from_format_1(content: Any) -> Any:
    """Format 1 had no series axis, and left out the constants that are filled in here."""

    def record(kind: str, fields: Fields) -> Fields:
        return _FORMAT_1[kind](**fields) if kind in _FORMAT_1 else {"kind": kind, "fields": fields}

    attributes = rebuilt(content, record, lambda tensor: tensor)["fields"]
    if "contamination" in attributes:  # A detector, and not a scorer or a stream.
        attributes["time_column"] = None
    return {"kind": "dict", "fields": {_NAMES.get(k, k): v for k, v in attributes.items()}}


def _record(kind: str, /, **fields: Any) -> Fields:
    return {"kind": kind, "fields": fields}


def _tensor(array: Any) -> Fields:
    return {"kind": "tensor", "array": array}


def _series(tensor: Fields) -> Fields:
    return _tensor(tensor["array"][None])


def _per_channel(array: np.ndarray) -> Fields:
    return _tensor(array[None, :, None])


def _padded(array: np.ndarray, width: int, in_front: bool = True) -> Fields:
    """Add a series axis, and zeros up to `width` rows."""
    lacking = max(0, width - array.shape[-1])
    edges = [(0, 0)] * (array.ndim - 1) + [(lacking, 0) if in_front else (0, lacking)]
    return _tensor(np.pad(array, edges)[None, ..., :width])


def _moved(kind: str, with_series: str = "", *, renamed: str = "", **added: Any) -> Any:
    """Return a migration that adds series axes and fields, and renames as in "old:new"."""
    names = dict(pair.split(":") for pair in renamed.split())

    def migrate(**fields: Any) -> Fields:
        fields |= {name: _series(fields[name]) for name in with_series.split()}
        return _record(kind, **{names.get(k, k): v for k, v in fields.items()}, **added)

    return migrate


def _clock(times: np.ndarray | None, first_row: int = 0) -> Fields:
    if times is None or np.array_equal(times, first_row + np.arange(len(times))):
        return _record("clock", unit="row", ticks=1, zone=None)
    return _record("clock", unit="date", ticks=1_000_000, zone=None)


def _layout(numeric_clock: Any, **fields: Any) -> Fields:
    return _record(
        "layout",
        **fields,
        time_columns=[] if numeric_clock is None else [numeric_clock],
        is_time_declared=False,
        # The saved spacing is in these ticks: every numeric clock but yyyymmdd was a count.
        number_formats=("%Y%m%d", 1_000_000, 1),
        # Columns that looked like times were dropped beside the clock, and not recorded.
        ignores_extra_columns=True,
    )


def _dropout(seed: int) -> Fields:
    return _record("dropout", seed=seed, passes=6, rate=0.1)


def _scaler(outage: float, keeps_inputs: bool, centre: np.ndarray, **arrays: Any) -> Fields:
    return _record(
        "scaler",
        **{name: _per_channel(array) for name, array in (arrays | {"location": centre}).items()},
        count=None,
        spacing=_record("spacing", clock=None, outage=outage),
        input_width=keeps_inputs * len(centre),
        largest=1e6,
        moved=3.0,
    )


def _probe(centre: Fields, scale: Fields, has_forecasts: bool, **fields: Any) -> Fields:
    backbone = fields["backbone"]
    if backbone["kind"] == "darts_backbone":
        backbone["fields"]["recalls_covariates"] = not has_forecasts
    return _record(
        "pipeline_probe" if has_forecasts else "probe",
        backbone=backbone,
        location=_series(centre),
        scale=_series(scale),
        columns=fields["columns"],
    )


def _shape(loudness: Fields, memory: Fields) -> Fields:
    amplitude, offset = _series(loudness), _tensor(0.1 * loudness["array"][None] + 0.01)
    return _record("shape_distance", segments=16, amplitude=amplitude, offset=offset, index=memory)


def _cycle(reader: Fields, network: Fields, banks: list[Fields], folds: Fields) -> Fields:
    fields = {"features": reader, "network": network, "cross_fit": folds, "windows": None}
    return _record("prototype_distance", banks=list(map(_series, banks)), **fields)


def _term(view: Fields, norm: Fields | None, tolerance: np.ndarray, **old: Any) -> Fields:
    grid = {name: old[name] for name in ("length", "stride", "span", "lag", "percentile")}
    weight = {"present": old["weight"], "drive": old["drive"], "near_gaps": old["weight_near_gaps"]}
    return _record(
        "term",
        view=view,
        grid=_record("grid", **grid, most_at_once=old["batch"]),
        weight=_record("weight", **weight, gap_reach=64),
        calibration=norm,
        tolerance=_per_channel(tolerance),
    )


def _model(standardiser: Fields, channel_weights: Fields, adaptation: int, **rest: Any) -> Fields:
    probe = rest["terms"][0]["fields"]["view"]["fields"].get("probe")
    if probe and standardiser["fields"]["input_width"]:
        targets = probe["fields"]["location"]["array"].shape[1]
        standardiser["fields"]["input_width"] = targets * (1 + (probe["kind"] == "pipeline_probe"))
    return _record(
        "model",
        scaler=standardiser,
        channel_weights=_series(channel_weights),
        adaptation=adaptation and _record("adaptation", rows=adaptation, samples=33, ignored=3),
        **rest,
    )


def _state(model: Fields, tracks: list[Fields], history: Fields | None, **old: Any) -> Fields:
    facts, channels = model["fields"], len(old["z"])
    grids = [term["fields"]["grid"]["fields"] for term in facts["terms"]]
    lookahead, reach = facts["lookahead"], facts["focus"]["fields"]["reach"]

    def term_state(track: Fields, grid: Fields) -> Fields:
        covering = max(1, min(grid["span"], lookahead - reach + 1) // grid["stride"])
        latest = track["latest"] or _tensor(np.zeros((channels, covering), np.float32))
        return _record("term_state", drift=track["baseline"], latest=_series(latest))

    pending = lookahead + 2 * max(grid["stride"] for grid in grids)
    width = max(65, lookahead, *(grid["length"] for grid in grids))
    block = history["fields"] if history else _no_rows(channels, facts["scaler"]["fields"])
    return _record(
        "state",
        model=model,
        history=_block(width, **block),
        terms=[term_state(t["fields"], grid) for t, grid in zip(tracks, grids, strict=True)],
        stress=_padded(old["pending"]["array"], pending, in_front=False),
        z=_tensor(old["z"][None]),
        risk=_padded(old["risks"], 2 * reach),
    )


def _no_rows(channels: int, scaler: Fields) -> Fields:
    inputs = _tensor(np.zeros((scaler["input_width"], 0))) if scaler["input_width"] else None
    return {
        "start": 0,
        "values": _tensor(np.zeros((channels, 0), np.float32)),
        "missing": np.zeros((channels, 0), bool),
        "seams": np.zeros(0, bool),
        "times": np.zeros(0, np.int64),
        "inputs": inputs,
        "covariates": None,
    }


def _block(width: int, start: int, times: np.ndarray, inputs: Fields | None, **old: Any) -> Fields:
    return _record(
        "block",
        first_rows=np.array([start + len(times) - width]),
        lengths=np.array([width]),
        values=_padded(old["values"]["array"], width),
        missing=_padded(old["missing"], width),
        breaks=_padded(old["seams"][None], width),
        times=_padded(times, width),
        clock=_clock(times, start),
        inputs=inputs and _padded(inputs["array"], width),
        covariates=[old["covariates"]],
    )


def _rows(has_forecasts: bool, column: int | None, **fields: Any) -> Fields:
    return _record("rows", **fields, clock=_clock(fields["times"]))


def _live(cursor: Fields, early: np.ndarray, **fields: Any) -> Fields:
    # Of these rows only the scores were kept, and a stream hands out nothing else.
    risk = np.zeros((*cursor["fields"]["z"]["array"].shape, len(early)))
    risk[0, 0] = early
    times, lengths = _tensor(np.zeros((1, len(early)), np.int64)), np.array([len(early)])
    final = _record("output", lengths=lengths, times=times, risk=_tensor(risk), expected=None)
    return _record("live", state=cursor, final=final, used=0, **fields)


_NAMES = {
    "_model": "model",
    "_schema": "layout",
    "_thresholder": "thresholder",
    "_live": "live",
    "_latest": "latest_time",
    "_names": "components",
    "_in_pipeline": "in_pipeline",
}
_FORMAT_1: dict[str, Callable[..., Fields]] = {
    "schema": _layout,
    "rows": _rows,
    "standardiser": _scaler,
    "linear": _moved("linear", "weights", moments=None),
    "probe": _probe,
    "calendar": lambda step, zone, ticks_per_unit: _record("frequency", step=step, zone=zone),
    "darts_backbone": _moved("darts_backbone", renamed="calendar:frequency"),
    "linear_sensitivity": _moved("linear_sensitivity", "filters", backbone=None),
    "doubt": lambda probe, seed: _record(
        "predictive_deviation", probe=probe, dropout=_dropout(seed)
    ),
    "masking": lambda seed, **fields: _record("masking", **fields, dropout=_dropout(seed)),
    "level": _moved("level", "moving"),
    "first_move": lambda constant: _record("first_move", constant=_per_channel(constant), rest=63),
    "relation": _moved(
        "relation", "centre weights", renamed="centre:location", moments=None, lag=4
    ),
    "recogniser": _moved("exclusion_zones"),
    "memory": _moved("neighbour_index", "keys", renamed="recogniser:exclusion", rows=None),
    "shape": _shape,
    "texture": _moved(
        "feature_distance",
        "offset centre whitening",
        renamed="centre:location memory:index",
        moments=None,
    ),
    "folds": _moved("cross_fit", renamed="recogniser:exclusion"),
    "reader": _moved("segment_features", "offset usual", renamed="usual:median", steps=24),
    "cycle": _cycle,
    "analyser": _moved("log_spectra", "offset centre scale", renamed="centre:location"),
    "mixture": _moved(
        "mixture", "prototypes encoder", renamed="analyser:spectra", windows=None, reference=4.0
    ),
    "spectrum": _moved("spectral_angle", renamed="folds:cross_fit"),
    "norm": _moved(
        "calibration",
        "usual leeway",
        renamed="usual:location leeway:scale",
        sketch=None,
        independent=None,
    ),
    "term": _term,
    "model": _model,
    "baseline": _moved("drift", "recent", renamed="norm:calibration"),
    "cursor": _state,
    "live": _live,
}
