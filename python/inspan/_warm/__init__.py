"""`--warm`: a Python that has imported PyTorch, and forks each trial's processes from itself.

    launcher ── this server
             └─ keeper: forked here, handed to the launcher, and then executed
                └─ ranks: forked before that, and asleep until the keeper sends their command

So a warm job has the same tree of processes as a cold one, and ends in the same ways.
"""
