"""Optuna's own tuner for LightGBM, which runs several searches and returns a model."""

from lightgbm import Dataset
from optuna_integration.lightgbm import LightGBMTuner
from sklearn.datasets import load_breast_cancer

features, target = load_breast_cancer(return_X_y=True)
train, valid = (Dataset(features[start::2], target[start::2]) for start in (0, 1))
params = {"objective": "binary", "metric": "binary_logloss", "verbosity": -1}
tuner = LightGBMTuner(params, train, 3, valid_sets=[valid], show_progress_bar=False)
tuner.tune_feature_fraction(3)
tuner.tune_num_leaves(2)
print("trials:", len(tuner.study.trials))
print("best:", tuner.get_best_booster().num_trees())
