"""Trains 100 trees of depth 6 on 30 features, and writes xgboost.onnx and xgboost.npz."""

import numpy as np
import onnx
import xgboost
from onnxmltools import convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import make_classification

rows, labels = make_classification(21_000, 30, n_informative=20, flip_y=0.05, random_state=0)
rows = rows.astype(np.float32)
model = xgboost.XGBClassifier(n_estimators=100, max_depth=6).fit(rows[1000:], labels[1000:])

inputs = [("x", FloatTensorType([None, 30]))]
onnx.save(convert_xgboost(model, initial_types=inputs), "xgboost.onnx")
np.savez("xgboost.npz", x=rows[:1000], y=model.predict_proba(rows[:1000]))
