"""A search that a library starts, with an objective of its own."""

import optuna
from optuna_integration import OptunaSearchCV
from sklearn.datasets import load_iris
from sklearn.svm import SVC

if __name__ == "__main__":
    space = {"C": optuna.distributions.FloatDistribution(1e-3, 1e3, log=True)}
    search = OptunaSearchCV(SVC(), space, n_trials=4, cv=3)
    search.fit(*load_iris(return_X_y=True))
    print("trials:", len(search.trials_))
    print("best:", search.best_params_, search.best_score_)
