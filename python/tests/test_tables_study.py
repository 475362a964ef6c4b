"""Runs examples/study, and does the same in the clear."""

import pathlib
import runpy
import shutil
import sys

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from frames import assert_same

EXAMPLE = pathlib.Path(__file__).parents[2] / "examples/study"


def test_the_study_matches_pandas_and_scikit_learn(tmp_path, monkeypatch):
    folder = shutil.copytree(
        EXAMPLE, tmp_path / "study", ignore=shutil.ignore_patterns("*.npy", "*.png", "*.shares*")
    )
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(sys, "argv", ["study.py", str(folder)])
    example = runpy.run_path(str(folder / "study.py"))
    results, features = example["results"], example["FEATURES"]

    scans, assays, records = (
        pd.read_csv(folder / owner / "patients.csv") for owner in ("imaging", "lab", "hospital")
    )
    table = scans.merge(assays).merge(records.reset_index(names="row")).sort_values("row")
    assert len(table) == 332
    known, new = table[table["row"] < example["KNOWN"]], table[table["row"] >= example["KNOWN"]]
    assert_same(results["summary"], known[["mean_radius", "malignant"]].describe())
    assert_same(results["groups"], known.groupby("malignant")[features[:2]].mean())
    correlation = known[features].corrwith(known["malignant"]).rename("malignant")
    assert_same(results["correlation"], correlation)

    model = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-12))
    risk = model.fit(known[features], known["malignant"]).predict_proba(new[features])[:, 1]
    expected = pd.DataFrame({"row": new["row"].to_numpy(), "risk": risk})
    assert_same(example["risks"], expected, atol=1e-6, any_order=True)
    assert results["auc"] == pytest.approx(roc_auc_score(new["malignant"], risk), abs=1e-9)
    assert (folder / "study.png").read_bytes().startswith(b"\x89PNG")
