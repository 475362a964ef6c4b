"""Fits the lab's model in the clear, and writes lab/weights.csv and lab/threshold.csv."""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
PENALTY = 1.0


def main() -> None:
    files = [HERE / role / "patients.csv" for role in ("imaging", "lab", "hospital")]
    names = [name for file in files for name in file.read_text().splitlines()[0].split(",")]
    table = np.hstack([np.loadtxt(file, delimiter=",", skiprows=1) for file in files])
    features, malignant = table[:, :-1], table[:, -1]

    # Logistic regression with an L2 penalty, by Newton's method, on standardised features.
    mean, scale = features.mean(axis=0), features.std(axis=0)
    x = np.column_stack([(features - mean) / scale, np.ones(len(features))])
    penalty = np.diag([PENALTY] * features.shape[1] + [0.0])
    w = np.zeros(x.shape[1])
    for _ in range(25):
        p = 1 / (1 + np.exp(-x @ w))
        w -= np.linalg.solve(x.T * (p * (1 - p)) @ x + penalty, x.T @ (p - malignant) + penalty @ w)

    # With the standardising folded in, a probability above 1/2 is `features @ weights > threshold`.
    weights = w[:-1] / scale
    threshold = mean @ weights - w[-1]
    rows = [f"{name},{weight:.8g}\n" for name, weight in zip(names[:-1], weights, strict=True)]
    (HERE / "lab/weights.csv").write_text("feature,weight\n" + "".join(rows))
    (HERE / "lab/threshold.csv").write_text(f"threshold\n{threshold:.8g}\n")


if __name__ == "__main__":
    main()
