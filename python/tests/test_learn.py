import dataclasses
import pathlib
import runpy

import numpy as np
import pytest
from sklearn import datasets, metrics, preprocessing

import pymoose as pm
from parties import NAMES, Q, alice, assert_close, bob, carole, computation_on, on, rep
from pymoose import learn

BENCHMARK = pathlib.Path(__file__).parents[2] / "benchmarks" / "training.py"
reference = runpy.run_path(str(BENCHMARK))["reference"]

RNG = np.random.default_rng(0)
# Few distinct values, for which XGBoost's bins are exact.
X = (RNG.normal(size=(90, 4)) * 4).round() / 4
SIGNAL = X @ [1, -2, 0.5, 0] + X[:, 0] * X[:, 1] + RNG.normal(size=90)
TARGETS = {0: SIGNAL, 2: (SIGNAL > 0) * 1.0, 3: np.digitize(SIGNAL, [-1, 1]) * 1.0}
TRAIN, HELD = slice(70), slice(70, None)

NETWORK = {"max_iter": 3, "batch_size": 32, "shuffle": False, "learning_rate_init": 0.02}
TREES = {"n_estimators": 3, "max_depth": 3}
# XGBoost has float32, and Adam's epsilon is under the root.
MODELS = {
    "linear": (learn.LinearRegression(), 1e-8),
    "ridge": (learn.Ridge(7), 1e-8),
    "logistic": (learn.LogisticRegression(C=0.5, max_iter=7), 1e-6),
    "multinomial": (learn.LogisticRegression(C=3, n_classes=3, max_iter=7), 1e-6),
    "adam": (learn.MLPClassifier((5,), **NETWORK), 1e-3),
    "sgd": (learn.MLPClassifier((5, 3), "tanh", n_classes=3, solver="sgd", **NETWORK), 1e-7),
    "network": (learn.MLPRegressor((5,), "logistic", solver="sgd", alpha=2, **NETWORK), 1e-7),
    "trees": (learn.GradientBoostingClassifier(**TREES), 1e-5),
    "forests": (learn.GradientBoostingClassifier(n_classes=3, reg_lambda=0.3, **TREES), 1e-5),
    "regression trees": (learn.GradientBoostingRegressor(min_child_weight=4, **TREES), 1e-5),
}
VARIANTS = {
    "no intercept": (learn.Ridge(fit_intercept=False), 1e-8),
    "logistic, no intercept": (learn.LogisticRegression(fit_intercept=False, max_iter=7), 1e-6),
    "momentum": (learn.MLPRegressor((), solver="sgd", nesterovs_momentum=False, **NETWORK), 1e-7),
    "no penalty": (learn.GradientBoostingRegressor(reg_lambda=0, **TREES), 1e-5),
    "stumps": (learn.GradientBoostingClassifier(n_estimators=4, max_depth=1), 1e-5),
}


def target(model):
    return TARGETS[getattr(model, "n_classes", 0)]


def predictions(model, x):
    last = model[-1] if isinstance(model, learn.Pipeline) else model
    return model.predict_proba(x) if hasattr(last, "predict_proba") else model.predict(x)


def secretly(function, *arrays):
    return on(rep, function, *arrays)


def with_invalid_rows(*arrays):
    """A mask, and the arrays among twice as many rows of values that would overflow."""
    rng = np.random.default_rng(1)
    valid = rng.permutation(3 * len(arrays[0])) < len(arrays[0])
    padded = [rng.uniform(-8e6, 8e6, (len(valid), *x.shape[1:])) for x in arrays]
    for whole, x in zip(padded, arrays, strict=True):
        whole[valid] = x
    return valid * 1.0, *padded


def table(x, valid, columns="abcd"):
    return pm.Table(x, list(columns), valid=valid > 0)


def series(y, valid):
    return table(y[:, None], valid, "y")["y"]


def split_by_rows(model, x, y, held):
    def fit(x1, x2, y1, y2, held):
        return predictions(model.fit(pm.concatenate([x1, x2]), pm.concatenate([y1, y2])), held)

    return secretly(fit, x[:30], x[30:], y[:30], y[30:], held)


def split_by_columns(model, x, y, held):
    def fit(x1, x2, y, held):
        return predictions(model.fit(pm.concatenate([x1, x2], 1), y), held)

    return secretly(fit, x[:, :1], x[:, 1:], y, held)


def in_a_table(model, x, y, held):
    def fit(valid, x, y, held_valid, held):
        model.fit(table(x, valid), series(y, valid))
        return predictions(model, table(held, held_valid)).values

    held_valid, held = with_invalid_rows(held)
    return secretly(fit, *with_invalid_rows(x, y), held_valid, held)[held_valid > 0]


def assert_matches(model, tolerance, layout, x=X, y=None):
    y = target(model) if y is None else y
    expected = predictions(reference(model, x[TRAIN], y[TRAIN]), x[HELD])
    assert_close(layout(model, x[TRAIN], y[TRAIN], x[HELD]), expected, tolerance)


@pytest.mark.parametrize("layout", [split_by_rows, split_by_columns, in_a_table])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_as_its_reference_does(name, layout):
    assert_matches(*MODELS[name], layout)


@pytest.mark.parametrize("name", VARIANTS)
def test_other_settings(name):
    assert_matches(*VARIANTS[name], split_by_columns)


@pytest.mark.parametrize("name", ["ridge", "adam", "forests"])
def test_predict_and_score(name):
    model, tolerance = MODELS[name]
    y = target(model)
    fitted = reference(model, X, y)

    def both(x, y):
        return pm.concatenate([model.fit(x, y).predict(x), model.score(x, y)[None]])

    assert_close(secretly(both, X, y), [*fitted.predict(X), fitted.score(X, y)], tolerance)


def test_labels_may_be_integers_or_bools_and_rows_fixed_point():
    model, tolerance = MODELS["logistic"]
    expected = reference(model, X, TARGETS[2]).coef_
    for kind in (np.int64, bool):
        coef = on(rep, lambda x, y: model.fit(x, y).coef_, X, TARGETS[2].astype(kind), fixed=Q)
        assert_close(coef, expected, tolerance)


def test_the_scaler_takes_any_scale_and_constant_columns():
    x = RNG.normal(size=(200, 6)) * [1e-3, 1e3, 1e6, 1, 0, 0] + [0, 0, 0, 4e6, 4e6 + 0.1, 0]
    expected = preprocessing.StandardScaler().fit(x)

    def scaled(valid, x):
        scaler = learn.StandardScaler()
        result = scaler.fit_transform(table(x, valid, "abcdef"))
        assert list(result.columns) == list("abcdef")
        values = pm.cast(result.values, pm.float64)
        return pm.concatenate([scaler.mean_[None], scaler.scale_[None], values])

    valid, padded = with_invalid_rows(x)
    result = secretly(scaled, valid, padded)
    assert_close(result[:2], [expected.mean_, expected.scale_], 1e-8)
    # The reciprocal of a scale of 1e6 has 20 bits.
    assert_close(result[2:][valid > 0], expected.transform(x), 1e-5)


@pytest.mark.parametrize("name", ["linear", "ridge", "logistic", "multinomial"])
def test_unscaled_constant_and_collinear_columns(name):
    nearly = X[:, 1] + 1e-3 * np.sin(SIGNAL)
    x = np.column_stack([X * [1e-1, 1, 30, 1] + 100, X[:, 0] + X[:, 1], nearly, np.full(90, 7)])
    assert_matches(MODELS[name][0], 1e-5, split_by_columns, x)


def test_a_difference_between_columns_that_cannot_be_resolved_is_an_error():
    x = np.column_stack([X[:, 0], X[:, 0] + 3e-6 * X[:, 1]])
    with pytest.raises(RuntimeError, match="too nearly collinear"):
        secretly(lambda x, y: learn.LinearRegression().fit(x, y).coef_, x, SIGNAL)


def test_more_columns_than_rows_are_fitted_exactly():
    x, y = X.T[:, :9], SIGNAL[:4]
    assert_close(secretly(lambda x, y: learn.LinearRegression().fit(x, y).predict(x), x, y), y)


@pytest.mark.parametrize("name", ["ridge", "regression trees"])
def test_large_targets(name):
    assert_matches(*MODELS[name], split_by_columns, y=SIGNAL * 1e4 + 1e6)


def test_the_raw_breast_cancer_data_reaches_the_minimum():
    x, y = datasets.load_breast_cancer(return_X_y=True)
    model = learn.LogisticRegression(C=100)
    actual = secretly(lambda x, y: model.fit(x, y).predict_proba(x), x, y)
    assert_close(actual, reference(model, x, y).predict_proba(x), 1e-6)


def test_shuffled_batches_differ_between_runs_and_learn():
    model = learn.MLPRegressor((), batch_size=8, max_iter=6, learning_rate_init=0.1)
    y = X @ [1, -1, 0.5, 0]
    first, second = (in_a_table(model, X[TRAIN], y[TRAIN], X[HELD]) for _ in range(2))
    assert np.abs(first - second).max() > 1e-6
    assert min(metrics.r2_score(y[HELD], each) for each in (first, second)) > 0.9


def test_initial_weights_are_uniform_and_follow_the_seed():
    def initial(seed, placement):
        model = learn.MLPRegressor(596, max_iter=0, random_state=seed)
        return on(placement, lambda x, y: model.fit(x, y).coefs_[0], X, SIGNAL).ravel()

    weights = initial(0, rep)
    assert_close(initial(0, alice), weights)
    assert_close(np.sort(weights), np.linspace(-0.1, 0.1, len(weights)), 0.007)
    assert abs(np.corrcoef(weights, initial(1, alice))[0, 1]) < 0.1


def test_many_distinct_values_are_cut_where_xgboost_cuts_them():
    x = np.minimum(np.random.default_rng(2).normal(size=X.shape) + X, 1) - 9
    x[:, 1] = np.round(X[:, 1] * 3)  # Some quantiles coincide.
    model = learn.GradientBoostingRegressor(max_bin=12, **TREES)
    assert_matches(model, 1e-5, in_a_table, x)


def test_rounding_in_the_scaler_moves_no_row_across_an_edge():
    model, tolerance = MODELS["regression trees"]
    actual = split_by_columns(scaled(model), X * 1e4, SIGNAL, X * 1e4)
    assert_close(actual, reference(model, X, SIGNAL).predict(X), tolerance)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: learn.LogisticRegression(max_iter=n),
        lambda n: learn.MLPClassifier(3, max_iter=n),
        lambda n: learn.GradientBoostingClassifier(n_estimators=n, max_depth=2),
    ],
)
def test_the_program_does_not_grow_with_the_count(make):
    def lines(count):
        fit = lambda x, y: make(count).fit(x, y).predict(x)  # noqa: E731
        return computation_on(rep, fit, [X, SIGNAL])[0].to_textual().count("\n")

    assert lines(2) == lines(20_000)


P = RNG.dirichlet([1, 1, 1], 90)


@pytest.mark.parametrize(
    ("name", "truth", "predicted"),
    [
        ("accuracy_score", TARGETS[3], P.argmax(1) * 1.0),
        ("log_loss", TARGETS[2], P[:, 0]),
        ("log_loss", TARGETS[3], P),
        ("roc_auc_score", TARGETS[2], X[:, 0].round()),
        ("roc_auc_score", TARGETS[2], np.ones(90)),
        ("mean_squared_error", SIGNAL * 1e4, X[:, 0]),
        ("r2_score", SIGNAL * 1e4, X[:, 1] * -1e4),
        ("r2_score", np.full(90, 3.0), X[:, 0]),
        ("r2_score", np.full(90, 3.0), np.full(90, 3.0)),
    ],
)
def test_metrics(name, truth, predicted):
    metric, expected = getattr(learn, name), getattr(metrics, name)(truth, predicted)

    def of_tables(valid, y, p):
        columns = series(p, valid) if predicted.ndim == 1 else table(p, valid, "012")
        return metric(series(y, valid), columns)

    assert_close(secretly(metric, truth, predicted), expected)
    assert_close(secretly(of_tables, *with_invalid_rows(truth, predicted)), expected)


@pytest.fixture
def session(tmp_path):
    """Runs a function of the rows and a target, each time in a new runtime on the same folders."""
    folders = {name: tmp_path / name for name in NAMES}
    for folder in folders.values():
        folder.mkdir()

    def run(function, x=X, y=TARGETS[2]):
        def body(x: pm.Argument(alice, pm.float64), y: pm.Argument(bob, pm.float64)):
            with rep:
                result = function(x, y)
            return result if isinstance(result, list) else pm.output("z", result, carole)

        runtime = pm.LocalMooseRuntime(folders, folders)
        return runtime.evaluate_computation(pm.computation(body), {"x": x, "y": y})

    return run


def scaled(model):
    return learn.make_pipeline(learn.StandardScaler(), model)


@pytest.mark.parametrize("name", ["ridge", "logistic", "sgd", "forests"])
def test_a_saved_pipeline_serves_a_later_session(session, tmp_path, name):
    model = MODELS[name][0]

    def train(x, y):
        pipeline = scaled(model).fit(x, y)
        return [pm.output("z", predictions(pipeline, x), carole), *pipeline.save("model")]

    first = session(train, y=target(model))["z"]
    assert {file.suffix for file in tmp_path.glob("*/model*")} == {".shares"}
    anew = dataclasses.replace(model)
    assert_close(session(lambda x, _: predictions(scaled(anew).load("model"), x))["z"], first)


def test_a_model_is_revealed_to_the_named_party(session, tmp_path):
    def train(x, y):
        model = learn.Ridge().fit(x, y)
        return [*model.reveal(bob), *model.save("ridge", bob)]

    expected, revealed = reference(learn.Ridge(), X, SIGNAL), session(train, y=SIGNAL)
    assert_close(revealed["coef"], expected.coef_)
    assert_close(revealed["intercept"], expected.intercept_)
    assert_close(np.load(tmp_path / "bob" / "ridge.coef.npy"), expected.coef_)
    assert {file.parent.name for file in tmp_path.glob("*/ridge*")} == {"bob"}
    served = session(lambda x, _: learn.Ridge().load("ridge", bob).predict(x))
    assert_close(served["z"], expected.predict(X))


@pytest.mark.parametrize(
    ("stored", "loaded"),
    [
        (learn.Ridge(), learn.LogisticRegression()),
        (learn.MLPClassifier(3, max_iter=0), learn.MLPClassifier(3, "tanh")),
        (learn.MLPClassifier((1, 1), max_iter=0), learn.MLPClassifier(1)),
        (MODELS["trees"][0], learn.GradientBoostingClassifier(n_estimators=2, max_depth=3)),
        (MODELS["trees"][0], learn.GradientBoostingRegressor(**TREES)),
    ],
)
def test_other_settings_than_those_stored_are_refused(session, stored, loaded):
    session(lambda x, y: stored.fit(x, y).save("model"))
    with pytest.raises(RuntimeError, match="another kind or has other settings"):
        session(lambda x, _: loaded.load("model").predict(x))


def test_other_columns_than_those_fitted_are_refused(session):
    scaler = learn.StandardScaler()
    session(lambda x, y: scaler.fit(table(x, y)).save("model"))
    with pytest.raises(RuntimeError, match="columns are not those"):
        session(lambda x, y: scaler.load("model").transform(table(x, y, "abdc")).values)
    with pytest.raises(RuntimeError, match="columns are not those"):
        session(lambda x, _: scaler.load("model").transform(x[:, :1]))


def fitted(model, x, y):
    return model.fit(x, y).predict(x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, y: fitted(learn.LogisticRegression(max_iter=1), x, y), "did not converge"),
        (lambda x, y: fitted(MODELS["logistic"][0], x, y * 2 - 1), "a label is not"),
        (lambda x, y: fitted(MODELS["sgd"][0], x, y * 3), "a label is not"),
        (lambda x, y: fitted(MODELS["trees"][0], x, y / 2), "a label is not"),
        (lambda x, y: fitted(learn.Ridge(), table(x, y - 5), y).values, "no row is valid"),
        (lambda x, y: fitted(learn.Ridge(), x, y[:1]), r"\[90\]"),
        (lambda x, y: learn.roc_auc_score(y * 0, y), "both classes"),
        (lambda x, y: learn.log_loss(y, x[:, 0]), "probabilities are negative"),
        (lambda x, y: learn.log_loss(y * 2, y), "a label is not"),
    ],
)
def test_bad_data_ends_the_run(function, message):
    with pytest.raises(RuntimeError, match=message):
        secretly(function, X, TARGETS[2])


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda: learn.Ridge(-1), ValueError, "alpha must"),
        (lambda: learn.LogisticRegression(C=0), ValueError, "C must"),
        (lambda: learn.MLPClassifier(n_classes=1), ValueError, "n_classes must"),
        (lambda: learn.MLPRegressor((4, 0)), ValueError, "hidden_layer_sizes must"),
        (lambda: learn.MLPRegressor(solver="lbfgs"), ValueError, "solver must"),
        (lambda: learn.GradientBoostingRegressor(max_depth=30), ValueError, "max_depth must"),
        (lambda: learn.Ridge().coef_, ValueError, "fit or load it first"),
        (lambda: learn.Ridge().fit(X, SIGNAL), TypeError, "not ndarray"),
        (lambda: learn.make_pipeline(learn.Ridge(), learn.Ridge()), TypeError, "no transform"),
    ],
)
def test_bad_use_is_refused_at_once(function, error, message):
    with rep, pytest.raises(error, match=message):
        function()
