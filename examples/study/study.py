"""Join, describe, train, restart the workers, predict. Usage: study.py FOLDER"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import pymoose as pm
from pymoose.learn import LogisticRegression, StandardScaler, make_pipeline, roc_auc_score

HOSTS = imaging, lab, hospital = [pm.host_placement(n) for n in ("imaging", "lab", "hospital")]
trio = pm.replicated_placement("trio", HOSTS)
MEASURES = ["radius", "texture", "area", "smoothness", "concavity", "symmetry"]
SCANS, ASSAYS = [f"mean_{m}" for m in MEASURES], [f"{m}_error" for m in MEASURES]
FEATURES = SCANS + ASSAYS
KNOWN = 360  # The hospital's later rows play next month's patients.


def patients() -> pm.Table:
    scans = pm.read_csv("patients.csv", SCANS, index_col="id", placement=imaging)
    assays = pm.read_csv("patients.csv", ASSAYS, index_col="id", placement=lab)
    records = pm.read_csv("patients.csv", ["malignant"], index_col="id", placement=hospital)
    return scans.merge(assays).merge(records.assign(row=records.row_numbers()))


@pm.computation
def study() -> object:
    with trio:
        table = patients()
        known = table[table["row"] < KNOWN].drop(columns="row")
        model = make_pipeline(StandardScaler(), LogisticRegression())
        model.fit(known[FEATURES], known["malignant"])
        return {
            "summary": known[["mean_radius", "malignant"]].describe().reveal(to=hospital),
            "groups": known.groupby("malignant")[SCANS[:2]].mean().reveal(to=hospital),
            "correlation": known.corr()["malignant"][FEATURES].reveal(to=hospital),
            "model": model.save("model"),  # Each party stores its shares, and learns nothing.
        }


@pm.computation
def predict() -> object:
    with trio:
        table = patients()
        new = table[table["row"] >= KNOWN]
        model = make_pipeline(StandardScaler(), LogisticRegression()).load("model")
        new["risk"] = model.predict_proba(new[FEATURES])["1"]
        return {
            "auc": pm.Summary(roc_auc_score(new["malignant"], new["risk"])).reveal(to=hospital),
            "risks": new[["row", "risk"]].reveal(to=hospital).save("risks.npy"),
        }


folder, results = Path(sys.argv[1]), {}
for step in (study, predict):  # Each has new workers, so only the folders last.
    with pm.local_cluster(HOSTS, {host.name: folder / host.name for host in HOSTS}) as cluster:
        cluster.approve(step)  # Each owner would first read step.disclosure(its name).
        results.update(cluster.evaluate_computation(step)[0])
risks = pm.read_result(folder / "hospital/risks.npy")
print(results["summary"], results["groups"], f"AUC: {results['auc']:.4f}", sep="\n\n")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
results["correlation"].sort_values().plot.barh(ax=left, title="Correlation with malignancy")
risks["risk"].plot.hist(ax=right, bins=20, title=f"Predicted risk of {len(risks)} new patients")
figure.savefig(folder / "study.png")
