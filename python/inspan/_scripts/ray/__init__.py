"""Ray Tune. Its own `tune.run`, searchers, schedulers, loggers and trainables do their work.

Only the controller, which would place trials on a cluster, is ours.
"""
