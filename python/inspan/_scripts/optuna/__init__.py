"""Optuna. The script keeps its real study, and each trial has a real `optuna.Trial` on it."""
