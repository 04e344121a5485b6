import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyod.models.base import BaseDetector
from pyod.models.feature_bagging import FeatureBagging
from pyod.models.lscp import LSCP
from pyod.models.suod import SUOD
from pyod.utils.ad_engine import ADEngine
from pythresh.thresholds.iqr import IQR
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.synthetic import waves
from pyod_fold import FOLD, CyFA, SpectralCyFA, register

FEW_ROWS = "it fits fewer rows than a time series needs"
FLAT = "a 1-D array is a series with one channel"
SIGNS = "PyOD labels rows 0 and 1, where scikit-learn expects 1 and -1"
EXPECTED_FAILURES = {
    "check_classifier_data_not_an_array": FEW_ROWS,
    "check_fit2d_1feature": FEW_ROWS,
    "check_n_features_in_after_fitting": FEW_ROWS,
    "check_outliers_fit_predict": SIGNS,
    "check_outliers_train": SIGNS,
    "check_fit1d": FLAT,
    "check_fit2d_predict1d": FLAT,
    "check_dtype_object": "a column that is not numeric is a ValueError that names it",
    "check_estimators_empty_data_messages": "the message is worded in rows and channels",
}


@parametrize_with_checks(
    [FOLD(), CyFA(), SpectralCyFA()],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_clone_keeps_parameters_and_drops_the_fit(kind, normal):
    detector = kind(window_size=48, contamination=0.05).fit(normal)
    twin = clone(detector)
    assert isinstance(twin, BaseDetector)
    assert twin.get_params() == detector.get_params()
    with pytest.raises(NotFittedError):
        twin.predict(normal)


def test_predict_is_the_score_over_the_threshold(fitted, faulty):
    assert_array_equal(fitted.predict(faulty), fitted.decision_function(faulty) > fitted.threshold_)
    assert_array_equal(fitted.labels_, fitted.decision_scores_ > fitted.threshold_)
    assert fitted.contamination == "auto"


@pytest.mark.parametrize("method", ["linear", "unify"])
def test_probabilities(fitted, faulty, method):
    probabilities, confidence = fitted.predict_proba(faulty, method, return_confidence=True)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities[1220, 1] > 0.99 > 0.5 > np.median(probabilities[:900, 1])
    assert ((confidence >= 0) & (confidence <= 1)).all()


@pytest.mark.parametrize("contamination", ["auto", 0.1, np.float32(0.1), IQR()])
def test_rejection(normal, faulty, contamination):
    detector = FOLD(contamination=contamination).fit(normal)
    labels, stats = detector.predict_with_rejection(faulty, return_stats=True, c_r=0.1)
    assert set(labels) <= {-2, 0, 1}
    assert np.isfinite(stats).all()
    assert stats == list(detector.compute_rejection_stats(c_r=0.1))


def test_a_float_contamination_means_what_it_does_in_pyod(normal, faulty):
    detector = FOLD(contamination=0.1).fit(normal)
    assert detector.labels_.mean() == pytest.approx(0.1, abs=0.001)
    assert_allclose(
        detector.predict_confidence(faulty), BaseDetector.predict_confidence(detector, faulty)
    )


def test_pythresh_decides_the_labels_and_is_not_changed(normal, faulty):
    thresholder = IQR()
    before = dict(vars(thresholder))
    detector = FOLD(contamination=thresholder).fit(normal)
    reference = IQR().fit(detector.decision_scores_)
    assert_array_equal(detector.labels_, reference.labels_)
    assert_array_equal(
        detector.predict(faulty), reference.predict(detector.decision_function(faulty))
    )
    assert vars(thresholder) == before


def test_labels_are_ignored(normal):
    labels = np.arange(len(normal)) % 2
    assert_array_equal(
        FOLD().fit(normal, labels).decision_scores_, FOLD().fit(normal).decision_scores_
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(StandardScaler(), FOLD()),
        lambda: SUOD([FOLD(), SpectralCyFA()], n_jobs=1),
        lambda: LSCP([FOLD(), FOLD(window_size=64)], random_state=0),
        lambda: FeatureBagging(FOLD(), n_estimators=4, random_state=0),
    ],
    ids=["pipeline", "SUOD", "LSCP", "FeatureBagging"],
)
def test_meta_estimators(make, normal, faulty):
    scores = make().fit(normal[:600]).decision_function(faulty[900:1500])
    assert 240 < scores.argmax() < 400


def test_an_engine_lists_plans_and_runs_the_detectors(kind, normal, faulty):
    engine, name = register(ADEngine()), kind.__name__
    assert name in [entry["name"] for entry in engine.list_detectors("time_series")]
    assert name not in [entry["name"] for entry in ADEngine().list_detectors("time_series")]
    result = engine.run_detection(normal, engine.make_plan([name]), faulty)
    assert isinstance(result["detector"], kind)
    assert result["labels_test"][1220] == 1


@pytest.mark.parametrize(("words", "factor"), [("too many false positives", 0.5), ("missed", 1.5)])
def test_an_engines_feedback_starts_from_the_share_flagged(words, factor):
    values, engine = waves(20_000), pickle.loads(pickle.dumps(register(ADEngine())))
    values[5000:5100] += 4
    result = engine.run_detection(values, engine.make_plan(["FOLD"]))
    assert result["n_anomalies"] == 100
    step = engine.suggest_next_step(result, engine.analyze_results(result), words)
    assert step["threshold_adjustment"]["suggested_contamination"] == factor * 0.005

    state = engine.plan(engine.start(values, data_type="time_series"))
    state.plans = [result["plan"]]
    for wanted in (100 * factor, 100 * factor**2):
        state = engine.iterate(engine.analyze(engine.run(state)), words)
        state = engine.iterate(state, state.next_action["proposed_change"])
        flagged = engine.run_detection(values, state.plans[0])["n_anomalies"]
        assert flagged == pytest.approx(wanted, abs=1)


def test_pyod_fold_works_without_darts_and_darts_fold_says_what_to_install():
    program = """
import sys
sys.modules["darts"] = None
import numpy, pyod_fold
print(len(pyod_fold.FOLD().fit(numpy.arange(100.0)).labels_))
import darts_fold
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "100\n"
    assert 'pip install ".[darts]"' in result.stderr


@pytest.mark.parametrize(
    "parameter",
    [
        {"window_size": 4},
        {"window_size": 10**6},
        {"window_size": 64.0},
        {"lookahead": -1},
        {"lookahead": 513},
        {"adaptation": 0},
        {"contamination": 0.7},
        {"contamination": "high"},
        {"device": "abacus"},
        {"random_state": "x"},
        {"backbone": "arima"},
        {"covariates": {"soon": 1}},
        {"covariates": {"past": 1}},
        {"solver": "euler"},
        {"beta": -1},
        {"alpha": float("nan")},
        {"distance": "l3"},
        {"sensitivity_weight": 0, "uncertainty_weight": 0},
    ],
    ids=str,
)
def test_bad_parameters_are_refused_by_name(parameter, normal):
    with pytest.raises(ValueError, match=next(iter(parameter))):
        FOLD(**parameter).fit(normal)
