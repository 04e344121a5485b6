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
    "archive": "_archive",
    "layout": "_layout",
    "thresholder": "_thresholder",
    "live": "_live",
    "latest_time": "_latest",
    "fitted": "_fitted",
    "tracker": "_tracker",
    "feed": "_feed",
    "row_labels": "_labels",
    "alarms_so_far": "_alarms",
    "untold": "_untold",
    "components": "_names",
    "in_pipeline": "_in_pipeline",
    "fleet_detector": "_detector",
    "fleet_id_column": "_id_column",
    "fleet_is_wide": "_is_wide",
    "join_after": "_join_after",
    "fleet_learns": "_learn",
    "fleet_rules": "_given_rules",
    "joining": "_joining",
    "alarm_ids": "_ids",
    "alarms_raised": "_raised",
    "alarms_left": "_left",
}
"""The public classes' private attributes. The others have names that a host or the docs fix."""

_PROBE = "backbone location scale columns"
_EPISODE = (
    "source channel first start last known is_open is_raised outcome kind blame severity actual "
    "expected kinds below above"
)

RECORDS = {
    # Data
    "layout": _record(
        "pyod_fold.reading.layout:Layout",
        "names named time_columns is_time_declared date_order number_formats ignores_extra_columns",
    ),
    "clock": _record(".data.clock:Clock", "unit ticks zone"),
    "rows": _record(".data.rows:Rows", "values times clock inputs covariates forecasts"),
    "archive": _record(".archive:Archive", "untimed steps is_whole"),
    "block": _record(
        ".data.block:Block",
        "first_rows lengths values missing breaks evidence times clock inputs covariates "
        "is_known_by_inputs company owners",
    ),
    "spacing": _record(".data.spacing:Spacing", "clock outage step is_even silence loses_rows"),
    "scaler": _record(".data.scaler:Scaler", "location scale constant largest moved"),
    "intake": _record(
        ".intake:Intake", "spacing expectation adaptation scaler input_width foresight company"
    ),
    "foresight": _record(".foresight:Foresight", "backbone columns"),
    "lookback": _record(".foresight:Lookback", "rows stop"),
    # The expectation
    "sensors": _record(
        ".expectation.sensors:SENSOR",
        "resolution pace rest longest_rest longest_repeat longest_silence grace",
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
        "shift_limits usual_shift level_spread usual_energy noise_limit usual widest first_band "
        "patience caution decisive routine_sizes routine_ends is_tied swings trend_gains "
        "sharpest_turn",
    ),
    "links": _record(".expectation.driving:Links", "channels sources is_exact balance"),
    "joint": _record(".expectation.joint:Joint", "links weights forecasters"),
    "outside": _record(
        ".expectation.outside:Outside", "forecasters standings tolerances is_honest"
    ),
    "expectation": _record(
        ".expectation.model:Expectation",
        "location scale sensors calendar cycles forecasters joint outside",
    ),
    # Backbones
    "layer": _record(".learning:Layer", "weight bias"),
    "dropout": _record(".backbones.base:Dropout", "seed passes rate"),
    "linear": _record(".backbones.linear:Linear", "context horizon weights"),
    "dlinear": _record(".backbones.dlinear:DLinear", "context horizon split head"),
    "module": _record(".backbones.module:Module", "context horizon network"),
    "probe": _record(".backbones.probe:Probe", _PROBE),
    "pipeline_probe": _record("darts_fold.pipeline:PipelineProbe", _PROBE),
    "frequency": _record("darts_fold.frequency:Frequency", "step origin zone counts"),
    "darts_backbone": _record(
        "darts_fold.frozen:DartsBackbone",
        "context horizon model networks frequency components order location scale "
        "covariate_names static route recalls_covariates",
    ),
    # Views
    "sensitivity": _record(".views.sensitivity:Sensitivity", "probe patch"),
    "linear_sensitivity": _record(".views.sensitivity:LinearSensitivity", "filters"),
    "predictive_deviation": _record(".views.uncertainty:PredictiveDeviation", "probe dropout"),
    "masking": _record(
        ".views.masking:Masking",
        "probe first patch distance sensitivity_weight uncertainty_weight dropout",
    ),
    "basis": _record(".backbones.kernel:Basis", "projection centres"),
    "forecast_error": _record(
        ".views.dynamics:ForecastError", "channels context basis weights whitening cross_fit"
    ),
    "level": _record(".views.level:Level", "steady"),
    "relation": _record(".views.relation:Relation", "location weights kinds lag ignores_offset"),
    "exclusion_zones": _record(
        ".views.neighbours.exclusion:ExclusionZones", "fingerprints overlaps starts"
    ),
    "neighbour_index": _record(".views.neighbours.index:NeighbourIndex", "keys exclusion"),
    "shape_distance": _record(".views.analogs:ShapeDistance", "channels amplitude offset index"),
    "mahalanobis_distance": _record(".views.noise:MahalanobisDistance", "whitening cross_fit"),
    "feature_distance": _record(
        ".views.analogs:FeatureDistance", "offset location whitening index"
    ),
    "cross_fit": _record(".views.cross_fit:CrossFit", "in_second exclusion"),
    "segment_features": _record(".views.cycle:SegmentFeatures", "relation offset median steps"),
    "autoencoder": _record(".views.cycle:Autoencoder", "encoder decoder"),
    "prototype_distance": _record(
        ".views.cycle:PrototypeDistance", "features network banks cross_fit"
    ),
    "log_spectra": _record(".views.spectrum:LogSpectra", "bands offset location scale"),
    "mixture": _record(
        ".views.spectrum:Mixture", "prototypes encoder reference", spectra="spectra_of"
    ),
    "spectral_angle": _record(".views.spectrum:SpectralAngle", "stride mixtures cross_fit"),
    # The model
    "grid": _record(".stress.term:Grid", "length stride span lag percentile most_at_once"),
    "weight": _record(".stress.term:Weight", "present drive"),
    "calibration": _record(".stress.surprise:Calibration", "location scale"),
    "term": _record(".stress.term:FittedTerm", "view grid weight calibration tolerance defers"),
    "adaptation": _record(".stress.drift:Adaptation", "rows samples ignored"),
    "dynamics": _record(".risk:Dynamics", "alpha beta gamma solver adds_present"),
    "flagging": _record(".flags:Flagging", "threshold reach flank band support"),
    "model": _record(
        ".model:Model", "intake terms dynamics flagging window lookahead adaptation signal"
    ),
    # A place in a series
    "sensor_states": _record(
        ".expectation.sensors:SENSOR_STATE", "last repeats silence resolution finest moves"
    ),
    "phases": _record(
        ".expectation.phase:PHASE",
        "phase variance level searched outliers bias error misfits",
    ),
    "filter_states": _record(
        ".expectation.records:FILTER_STATE",
        "has_profile trusted age horizon masked blind settling changing calm memory doubts base "
        "home offset slope anchor swing tilt moments spell_moments spell_rows samples total gains "
        "summed jump leans shift leaning noise odds noisy lasting spell quiet is_gross wear "
        "unneeded",
    ),
    "outside_states": _record(
        ".expectation.arbitration:OUTSIDE_STATE",
        "is_foreseen shaken echoing side we_objected peak excess",
    ),
    "drivers": _record(".expectation.driving:DRIVER", "last blame bias"),
    "expectation_state": _record(
        ".expectation.model:ExpectationState",
        "sensors phases phase_sums filters joint_filters drivers outside_filters outside",
    ),
    "drift": _record(".stress.drift:Drift", "recent calibration"),
    "term_state": _record(".stress.spreading:TermState", "drift latest"),
    "state": _record(".engine:State", "model expectation history terms stress z risk causal"),
    "causal": _record(".causal:Causal", "stress z"),
    "output": _record(".output:Output", "lengths times risk unexplained expected low high"),
    "live": _record(".live:Live", "state waiting final used handed_out lookback"),
    # Alarms
    "rules": _record(".alarms.records:RULE", "direction min_change min_rows"),
    "episode": _record(".alarms.records:Episode", _EPISODE),
    "episodes": _record(
        ".alarms.records:EPISODE",
        f"{_EPISODE} tally counted excess time lull quiet flaps base "
        "distance quiet_distance latest pardon keeps_time origin",
    ),
    "precedents": _record(
        ".alarms.records:PRECEDENT",
        "kinds below above severity rows first time is_dismissed keeps_time origin",
    ),
    "backgrounds": _record(".alarms.background:BACKGROUND", "bar peaks rows peak calm"),
    "incident": _record(
        ".alarms.incidents:Incident", "window causes echoes floor id raised outcome settled labels"
    ),
    "incidents": _record(".alarms.incidents:Incidents", "window lookahead recent alarms"),
    "pace": _record(
        ".alarms.pace:Pace", "spacing latest last_step run change is_silent patience forgives"
    ),
    "mute": _record(".alarms.muting:Mute", "start end channels"),
    "judged": _record(".alarms.judged:Judged", "first_row rows evidence off_pace"),
    "learner": _record(
        ".alarms.learning:Learner", "archive next_row due follows_on fresh offsets faults"
    ),
    "scanner": _record(
        ".alarms.scanner:Scanner",
        "model first_channel rules learns episodes precedents backgrounds",
    ),
    "watch": _record(
        ".alarms.watch:Watch",
        "reader threshold scanner expectation judging learner waiting unsettled moved lookback",
    ),
    "reader": _record(".alarms.readers:OwnReader", "state ahead"),
    "sight": _record(".alarms.readers:Sight", "causal risk unexplained output"),
    "tracker": _record(".alarms.tracker:Tracker", "watches incidents pace mutes seen begun"),
    "fitted": _record(
        "pyod_fold.monitoring.fitted:Fitted", "models thresholds archives layout verbose"
    ),
    "arrival": _record("pyod_fold.monitoring.feed:Arrival", "rows labels instants"),
    "feed": _record(
        "pyod_fold.monitoring.feed:Feed",
        "spacing skipped clock latest now times checksums count held before_leap credit previous "
        "last_late",
    ),
    "fleet_alarm": _record(
        "pyod_fold.fleets.alarm:FleetAlarm",
        "id series start end raised_at peak severity channels kind actual expected outcome summary",
    ),
    "row_labels": _record("pyod_fold.monitoring.labels:Labels", "room pieces stop"),
}
