"""The migration from format 1, which had no series axis and no expectation."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from ..encoding import rebuilt

Fields = dict[str, Any]


def upgraded(content: Any) -> Any:
    """Return the plain data in format 2, with the constants that format 1 left out."""

    def record(kind: str, fields: Fields) -> Fields:
        return _FORMAT_1[kind](**fields) if kind in _FORMAT_1 else {"kind": kind, "fields": fields}

    attributes = rebuilt(content, record, lambda tensor: tensor)["fields"]
    if "contamination" in attributes:  # A detector, and not a scorer or a stream.
        attributes["time_column"] = attributes["archive"] = None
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
    padded = np.pad(array, edges)[None]
    return _tensor(padded[..., padded.shape[-1] - width :] if in_front else padded[..., :width])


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


def _frequency(step: str | int, zone: Any, ticks_per_unit: int) -> Fields:
    origin = 0 if isinstance(step, int) else pd.Timestamp("1970")
    return _record("frequency", step=step, origin=origin, zone=zone, counts=Fraction(1))


def _darts_backbone(calendar: Fields | None, **fields: Any) -> Fields:
    model, width = fields["model"], len(fields["order"])
    if calendar and (series := model.training_series) is not None:
        is_alike = series.has_range_index == isinstance(calendar["fields"]["step"], int)
        calendar["fields"] |= {"origin": series.start_time()} if is_alike else {}
    return _record(
        "darts_backbone",
        **fields,
        frequency=calendar,
        components=[],
        location=np.zeros(width),
        scale=np.ones(width),
        static=model.static_covariates,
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
    fields = {"amplitude": amplitude, "offset": offset, "index": memory}
    return _record("shape_distance", channels=_tensor(np.arange(len(loudness["array"]))), **fields)


def _cycle(reader: Fields, network: Fields, banks: list[Fields], folds: Fields) -> Fields:
    fields = {"features": reader, "network": network, "cross_fit": folds}
    return _record("prototype_distance", banks=list(map(_series, banks)), **fields)


def _term(view: Fields, norm: Fields | None, tolerance: np.ndarray, **old: Any) -> Fields:
    grid = {name: old[name] for name in ("length", "stride", "span", "lag", "percentile")}
    return _record(
        "term",
        view=view,
        grid=_record("grid", **grid, most_at_once=old["batch"]),
        weight=_record("weight", present=old["weight"], drive=old["drive"]),
        calibration=norm,
        tolerance=_per_channel(tolerance),
        defers=False,
    )


def _model(standardiser: Fields, channel_weights: Fields, focus: Fields, **old: Any) -> Fields:
    scaling, weights = standardiser["fields"], channel_weights["array"][None]
    # A constant's first move had a term of its own, last of all. The expectation sees it now.
    terms = [term for term in old["terms"] if term["fields"]["view"]["kind"] != "first_move"]
    for calibration in filter(None, (term["fields"]["calibration"] for term in terms)):
        # Channels no longer have weights. A wider scale quietens one about as much.
        scale = calibration["fields"]["scale"]["array"]
        calibration["fields"]["scale"] = _tensor(scale / np.sqrt(weights))
    is_paper, rows = terms[0]["fields"]["view"]["kind"] == "masking", old["adaptation"]
    limits = {"flank": 0.53, "band": 0.85, "support": 1e-9}
    flagging = _record("flagging", **focus["fields"], **limits)
    return _record(
        "model",
        intake=_intake(scaling, terms, rows or 0),
        terms=terms,
        flagging=None if is_paper else flagging,
        adaptation=rows and _record("adaptation", rows=rows, samples=33, ignored=3),
        signal=None,
        **{name: old[name] for name in ("dynamics", "window", "lookahead")},
    )


def _intake(scaling: Fields, terms: list[Fields], adaptation: int) -> Fields:
    location, scale, constant = (
        _per_channel(scaling[name]) for name in ("centre", "scale", "constant")
    )
    outage, probe = scaling["outage"], terms[0]["fields"]["view"]["fields"].get("probe")
    width = len(scaling["centre"])
    if probe:
        width = probe["fields"]["location"]["array"].shape[1] * (1 + (probe["kind"] != "probe"))
    return _record(
        "intake",
        spacing=_record(
            "spacing",
            clock=None,
            outage=outage,
            step=np.inf,
            is_even=False,
            silence=3 * outage,
            loses_rows=True,
        ),
        expectation=_expectation(scaling, terms),
        adaptation=adaptation,
        scaler=_record(
            "scaler",
            location=location,
            scale=scale,
            constant=constant,
            largest=1e6,
            moved=3.0,
        ),
        input_width=scaling["keeps_inputs"] * width,
        foresight=None,
        company=None,
    )


def _expectation(scaling: Fields, terms: list[Fields]) -> Fields:
    """Expect the training mean, which is all that was kept, and flag only what is far from it."""
    centre, constant = scaling["centre"], scaling["constant"]
    reach = np.ones(len(centre))
    for term in (term["fields"] for term in terms):
        if term["view"]["kind"] == "level" and term["grid"]["fields"]["length"] == 1:
            level = term["calibration"]["fields"]
            reach = np.maximum((level["location"]["array"] + level["scale"]["array"]).ravel(), 1)

    def either(if_constant: Any, otherwise: Any) -> np.ndarray:
        """Give each channel a value, for both of its forecasters and each place in a field."""
        return np.where(constant, if_constant, otherwise)[:, None, None].repeat(2, 1)

    band = either(np.inf, 6 * reach)
    forecasters = _record(
        "forecasters",
        wanders=either(True, False)[..., 0],
        weights=either(1, 0) * np.eye(12)[0],
        scales=either(1e-12, 1),
        limits=either(5, 6 * reach),
        range=band,
        widest=either(1, np.inf)[..., 0],
        **dict.fromkeys(("variances", "warm_up", "caution", "usual_energy", "level_spread"), 1),
        **dict.fromkeys(("shift_limits", "noise_limit", "decisive"), np.inf),
        patience=0.2,
    )
    never = dict.fromkeys(("longest_rest", "longest_repeat", "longest_silence"), np.inf)
    none = np.zeros(0, np.int64)
    return _record(
        "expectation",
        location=centre[:, None],
        scale=np.where(constant, np.abs(centre) + (centre == 0), scaling["scale"])[:, None],
        sensors=_record("sensors", pace=1.0 * ~constant, resolution=1.0 * ~constant, **never),
        calendar=None,
        cycles=_record(
            "cycles",
            channels=none,
            cycles=_record("periods", period=none),
            templates=np.zeros((0, 0)),
        ),
        forecasters=forecasters,
        joint=None,
        outside=None,
    )


def _state(model: Fields, tracks: list[Fields], history: Fields | None, **old: Any) -> Fields:
    facts, channels = model["fields"], len(old["z"])
    grids = [term["fields"]["grid"]["fields"] for term in facts["terms"]]
    lookahead, reach = (
        facts["lookahead"],
        facts["flagging"]["fields"]["reach"] if facts["flagging"] else 0,
    )

    def twice(array: np.ndarray) -> np.ndarray:
        """No window was explained, so both kinds of stress are the same."""
        return np.concatenate([array, array], -2)

    def term_state(track: Fields, grid: Fields) -> Fields:
        covering = max(1, min(grid["span"], lookahead - reach + 1) // grid["stride"])
        latest = (
            track["latest"]["array"]
            if track["latest"]
            else np.zeros((channels, covering), np.float32)
        )
        return _record("term_state", drift=track["baseline"], latest=_tensor(twice(latest)[None]))

    pending = lookahead + 2 * max(grid["stride"] for grid in grids)
    width = max(lookahead + reach, *(grid["length"] for grid in grids))
    block = history["fields"] if history else _no_rows(channels, facts["intake"]["fields"])
    each, none = np.zeros((1, channels)), np.zeros((1, 0))
    expectation = _record(
        "expectation_state",
        sensors=_record("sensor_states", last=each + np.nan, finest=np.inf),
        phases=_record("phases", phase=none),
        phase_sums=np.zeros((1, 0, 2, 0)),
        filters=_record("filter_states", offset=each),
        joint_filters=_record("filter_states", offset=none),
        drivers=_record("drivers", last=none),
        outside_filters=_record("filter_states", offset=none),
        outside=_record("outside_states", side=none),
    )
    return _record(
        "state",
        model=model,
        expectation=expectation,
        history=_block(width, **block),
        terms=[term_state(t["fields"], grid) for t, grid in zip(tracks, grids, strict=False)],
        stress=_padded(twice(old["pending"]["array"]), pending, in_front=False),
        z=_tensor(np.tile(old["z"], 2)[None]),
        risk=_padded(twice(old["risks"]), 2 * reach),
        causal=None,
    )


def _no_rows(channels: int, intake: Fields) -> Fields:
    inputs = _tensor(np.zeros((intake["input_width"], 0))) if intake["input_width"] else None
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
        evidence=_tensor(np.zeros((1, 11, len(old["missing"]), width), np.float32)),
        times=_padded(times, width),
        clock=_clock(times, start),
        inputs=inputs and _padded(inputs["array"], width),
        covariates=[old["covariates"]],
        is_known_by_inputs=False,
        company=None,
        owners=None,
    )


def _rows(has_forecasts: bool, column: int | None, **fields: Any) -> Fields:
    return _record("rows", **fields, clock=_clock(fields["times"]), forecasts=None)


def _live(cursor: Fields, early: np.ndarray, **fields: Any) -> Fields:
    # Of these rows only the scores were kept, and a stream hands out nothing else.
    risk = np.zeros((1, cursor["fields"]["z"]["array"].shape[1] // 2, len(early)))
    unknown = dict.fromkeys(("unexplained", "expected", "low", "high"), _tensor(0 * risk))
    risk[0, 0] = early
    rows = {
        "lengths": np.array([len(early)]),
        "times": _tensor(np.zeros((1, len(early)), np.int64)),
    }
    final = _record("output", **rows, risk=_tensor(risk), **unknown)
    return _record("live", state=cursor, final=final, used=0, lookback=None, **fields)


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
    "linear": _moved("linear", "weights"),
    "probe": _probe,
    "calendar": _frequency,
    "darts_backbone": _darts_backbone,
    "linear_sensitivity": _moved("linear_sensitivity", "filters"),
    "doubt": lambda probe, seed: _record(
        "predictive_deviation", probe=probe, dropout=_dropout(seed)
    ),
    "masking": lambda seed, **fields: _record("masking", **fields, dropout=_dropout(seed)),
    "level": _moved("level", "moving", renamed="moving:steady"),
    "relation": _moved("relation", "centre weights", renamed="centre:location", lag=4),
    "recogniser": _moved("exclusion_zones", starts=np.zeros(0, np.int64)),
    "memory": _moved("neighbour_index", "keys", renamed="recogniser:exclusion"),
    "shape": _shape,
    "texture": _moved(
        "feature_distance",
        "offset centre whitening",
        renamed="centre:location memory:index",
    ),
    "folds": _moved("cross_fit", renamed="recogniser:exclusion"),
    "reader": _moved("segment_features", "offset usual", renamed="usual:median", steps=24),
    "cycle": _cycle,
    "analyser": _moved("log_spectra", "offset centre scale", renamed="centre:location"),
    "mixture": _moved("mixture", "prototypes encoder", renamed="analyser:spectra", reference=4.0),
    "spectrum": _moved("spectral_angle", renamed="folds:cross_fit"),
    "norm": _moved(
        "calibration",
        "usual leeway",
        renamed="usual:location leeway:scale",
    ),
    "term": _term,
    "model": _model,
    "baseline": _moved("drift", "recent", renamed="norm:calibration"),
    "cursor": _state,
    "live": _live,
}
