"""Leases and drivers."""
