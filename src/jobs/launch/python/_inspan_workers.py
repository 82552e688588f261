"""Under a search script, lets the Python processes that it starts host their searches too."""

import os

if "INSPAN_HOST" in os.environ:
    __import__("inspan._scripts.running", fromlist=["join_host"]).join_host()
