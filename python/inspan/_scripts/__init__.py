"""`inspan tune search.py`: the script runs as it is, and Inspan runs the trials of its searches.

    inspan tune ── the script, which hosts each search and keeps the other tool's own objects
                   └─ inspan tune --host, which leases, stores and shows
                      ├─ a fork of the script as it was when the search began
                      └─ keepers ── trials, forked from that

Where no fork can work, as after CUDA's start, each trial replays the script up to its search.
"""
