"""Launching jobs, and watching them."""
