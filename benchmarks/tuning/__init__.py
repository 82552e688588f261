"""Searches, samplers and pruners."""
