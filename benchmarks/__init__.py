"""Benchmarks: each runs Inspan and its peers in one run, checks their answers and prints ratios."""
