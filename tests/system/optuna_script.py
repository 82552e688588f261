"""An Optuna script with blanks, for the tests to fill in."""

import optuna

SCRIPT = """
import os, sys, time, optuna
from optuna import pruners, samplers
def log(name, text):
    with open(name, "a") as file:
        print(text, file=file)
{before}
def objective(trial):
    x = trial.suggest_int("x", 0, 99)
    {body}
    return x
if __name__ == "__main__":
    study = optuna.create_study({study})
    {prepare}
    study.optimize(objective, {optimize})
    print("states:", *(trial.state.name[0] for trial in study.trials))
    print("values:", [trial.value for trial in study.trials])
    {after}
"""
PAUSE = "if trial.number == 3 and 'PAUSE' in os.environ: log('paused', x); time.sleep(600)"
OWN = "study_name='own', storage='sqlite:///own.db'"


def write(box, **parts):
    blank = dict.fromkeys(("before", "body", "study", "prepare", "after"), "")
    box.write("s.py", SCRIPT.format(**blank | {"optimize": "n_trials=6"} | parts))


def own_study(box):
    return optuna.load_study(study_name="own", storage=f"sqlite:///{box.folder}/own.db")
