"""The saved format: every kind of record, and its fields.

The kinds and saved names are the format. To rename a class or a field, change only what a name
stands for here. To add, drop or reinterpret one, add a migration.
"""

from typing import NamedTuple


class Record(NamedTuple):
    """A class, by a path that is imported only when needed, and its attributes by saved name."""

    path: str
    attributes: dict[str, str]


def _record(path: str, same_names: str, **renamed: str) -> Record:
    module = "pyod_fold.core" if path.startswith(".") else ""
    return Record(module + path, {name: name for name in same_names.split()} | renamed)


ATTRIBUTES = {
    "model": "_model",
    "layout": "_layout",
    "thresholder": "_thresholder",
    "live": "_live",
    "latest_time": "_latest",
    "components": "_names",
    "in_pipeline": "_in_pipeline",
}
"""The public classes' private attributes. The others have names that a host or the docs fix."""

_PROBE = "backbone location scale columns"

RECORDS = {
    # Data
    "layout": _record(
        "pyod_fold.reading.layout:Layout",
        "names named time_columns is_time_declared date_order number_formats ignores_extra_columns",
    ),
    "clock": _record(".data.clock:Clock", "unit ticks zone"),
    "rows": _record(".data.rows:Rows", "values times clock inputs covariates"),
    "block": _record(
        ".data.block:Block",
        "first_rows lengths values missing breaks times clock inputs covariates",
    ),
    "spacing": _record(".data.scaler:Spacing", "clock outage"),
    "scaler": _record(
        ".data.scaler:Scaler",
        "location scale constant two_valued count spacing input_width largest moved",
    ),
    "moments": _record(".statistics:Moments", "count products"),
    # Backbones
    "layer": _record(".learning:Layer", "weight bias"),
    "dropout": _record(".backbones.base:Dropout", "seed passes rate"),
    "linear": _record(".backbones.linear:Linear", "context horizon weights moments"),
    "dlinear": _record(".backbones.dlinear:DLinear", "context horizon split head"),
    "module": _record(".backbones.module:Module", "context horizon network"),
    "probe": _record(".backbones.probe:Probe", _PROBE),
    "pipeline_probe": _record("darts_fold.pipeline:PipelineProbe", _PROBE),
    "frequency": _record("darts_fold.covariates:Frequency", "step zone"),
    "darts_backbone": _record(
        "darts_fold.backbone:DartsBackbone",
        "context horizon model networks frequency order covariate_names route recalls_covariates",
    ),
    # Views
    "sensitivity": _record(".views.sensitivity:Sensitivity", "probe patch"),
    "linear_sensitivity": _record(".views.sensitivity:LinearSensitivity", "filters backbone"),
    "predictive_deviation": _record(".views.uncertainty:PredictiveDeviation", "probe dropout"),
    "masking": _record(
        ".views.masking:Masking",
        "probe first patch distance sensitivity_weight uncertainty_weight dropout",
    ),
    "level": _record(".views.level:Level", "moving"),
    "first_move": _record(".views.level:FirstMove", "constant rest"),
    "relation": _record(
        ".views.relation:Relation", "location weights kinds moments lag ignores_offset"
    ),
    "exclusion_zones": _record(
        ".views.neighbours.exclusion:ExclusionZones", "fingerprints overlaps"
    ),
    "neighbour_index": _record(".views.neighbours.index:NeighbourIndex", "keys exclusion rows"),
    "shape_distance": _record(".views.analogs:ShapeDistance", "segments amplitude offset index"),
    "feature_distance": _record(
        ".views.analogs:FeatureDistance", "offset location whitening index moments"
    ),
    "cross_fit": _record(".views.cross_fit:CrossFit", "in_second exclusion"),
    "segment_features": _record(".views.cycle:SegmentFeatures", "relation offset median steps"),
    "autoencoder": _record(".views.cycle:Autoencoder", "encoder decoder"),
    "prototype_distance": _record(
        ".views.cycle:PrototypeDistance", "features network banks cross_fit windows"
    ),
    "log_spectra": _record(".views.spectrum:LogSpectra", "bands offset location scale"),
    "mixture": _record(
        ".views.spectrum:Mixture", "prototypes encoder windows reference", spectra="spectra_of"
    ),
    "spectral_angle": _record(".views.spectrum:SpectralAngle", "stride mixtures cross_fit"),
    # The model
    "grid": _record(".stress.term:Grid", "length stride span lag percentile most_at_once"),
    "weight": _record(".stress.term:Weight", "present drive near_gaps gap_reach"),
    "calibration": _record(".stress.surprise:Calibration", "location scale sketch independent"),
    "term": _record(".stress.term:FittedTerm", "view grid weight calibration tolerance"),
    "adaptation": _record(".stress.drift:Adaptation", "rows samples ignored"),
    "dynamics": _record(".risk:Dynamics", "alpha beta gamma solver adds_present"),
    "focus": _record(".focus:Focus", "threshold reach"),
    "model": _record(
        ".model:Model", "scaler terms channel_weights dynamics focus window lookahead adaptation"
    ),
    # A place in a series
    "drift": _record(".stress.drift:Drift", "recent calibration"),
    "term_state": _record(".stress.spreading:TermState", "drift latest"),
    "state": _record(".engine:State", "model history terms stress z risk"),
    "band": _record(".output:Band", "value low high"),
    "output": _record(".output:Output", "lengths times risk expected"),
    "live": _record(".live:Live", "state waiting final used handed_out"),
}
