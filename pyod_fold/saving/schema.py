"""The saved format: every kind of record, and its fields.

The kinds and saved names are the format. To rename a class or a field, change only what a name
stands for here. To add, drop or reinterpret one, add a migration.
"""

from typing import NamedTuple


class Record(NamedTuple):
    """A class or a structured dtype, by a path imported on need, and its fields by saved name."""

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
        "first_rows lengths values missing breaks evidence times clock inputs covariates",
    ),
    "spacing": _record(".data.spacing:Spacing", "clock outage step is_even silence"),
    "scaler": _record(".data.scaler:Scaler", "location scale constant count largest moved"),
    "intake": _record(".intake:Intake", "spacing expectation adaptation scaler input_width"),
    "moments": _record(".statistics:Moments", "count products"),
    # The expectation
    "sensors": _record(
        ".expectation.sensors:SENSOR",
        "resolution pace rest longest_rest longest_repeat longest_silence",
    ),
    "season": _record(".expectation.calendar:Season", "name means"),
    "calendar": _record(
        ".expectation.calendar:Calendar", "clock daily_slots seasons follows growth middle span"
    ),
    "periods": _record(
        ".expectation.phase:CYCLE", "period noise optimism jitter drift pull_in level level_weight"
    ),
    "cycles": _record(".expectation.cycles:Cycles", "channels cycles templates"),
    "forecasters": _record(
        ".expectation.records:FORECASTER",
        "level wanders drift intercept weights variances warm_up knots scales limits range "
        "shift_limits usual_energy noise_limit usual widest first_band patience caution decisive "
        "routine_sizes routine_ends",
    ),
    "joint": _record(".expectation.joint:Joint", "channels sources weights forecasters"),
    "expectation": _record(
        ".expectation.model:Expectation",
        "location scale sensors calendar cycles forecasters joint",
    ),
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
    "level": _record(".views.level:Level", "steady"),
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
    "weight": _record(".stress.term:Weight", "present drive"),
    "calibration": _record(".stress.surprise:Calibration", "location scale sketch independent"),
    "term": _record(".stress.term:FittedTerm", "view grid weight calibration tolerance"),
    "adaptation": _record(".stress.drift:Adaptation", "rows samples ignored"),
    "dynamics": _record(".risk:Dynamics", "alpha beta gamma solver adds_present"),
    "flagging": _record(".flags:Flagging", "threshold reach flank band support steepness novelty"),
    "model": _record(".model:Model", "intake terms dynamics flagging window lookahead adaptation"),
    # A place in a series
    "sensor_states": _record(
        ".expectation.sensors:SENSOR_STATE", "last repeats silence resolution finest moves"
    ),
    "phases": _record(
        ".expectation.phase:PHASE",
        "phase variance level searched outliers bias error misfits slips probation",
    ),
    "filter_states": _record(
        ".expectation.records:FILTER_STATE",
        "has_profile trusted age horizon masked blind settling changing calm memory doubts home "
        "offset anchor samples total summed jump shift leaning noise odds noisy lasting spell "
        "quiet is_gross wear unneeded",
    ),
    "expectation_state": _record(
        ".expectation.model:ExpectationState",
        "sensors phases phase_sums filters joint_filters last_trusted",
    ),
    "drift": _record(".stress.drift:Drift", "recent calibration"),
    "term_state": _record(".stress.spreading:TermState", "drift latest"),
    "state": _record(".engine:State", "model expectation history terms stress z risk"),
    "output": _record(
        ".output:Output", "lengths times resumed risk unexplained at_once kind expected low high"
    ),
    "live": _record(".live:Live", "state waiting final used handed_out"),
}
