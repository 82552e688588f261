"""Describes a machine to the stand-in NVML library."""

import json

LOST = 15
POWER_CAP, HEAT = 0x4, 0x20
PROHIBITED, EXCLUSIVE_PROCESS = 2, 3


def gpu(index):
    return {
        "uuid": f"GPU-{index:08x}-1111-2222-3333-444455556666",
        "name": "NVIDIA A100-SXM4-40GB",
        "celsius": 30 + index,
        "fan": 40 + index,
        "utilization": 10 * index,
        "encoder": 3,
        "decoder": 4,
        "milliwatts": 61_500 + 1000 * index,
        "limit_milliwatts": 400_000,
        "memory": {"total": 40960, "reserved": 600, "used": 4},
        "mig": 0,
        "compute_mode": 0,
        "capability": [8, 0],
        "clock_reasons": 0,
        "clock": 1410,
        "top_clock": 1410,
        "processes": [],
    }


class Gpus:
    def __init__(self, file, count):
        self.file = file
        self.machine = {"driver_version": "580.65.06", "gpus": [gpu(i) for i in range(count)]}
        self.configure()

    def __getitem__(self, index):
        return self.machine["gpus"][index]

    def configure(self, **changes):
        self.machine.update(changes)
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps(self.machine))
        draft.chmod(0o644)
        draft.replace(self.file)

    def change(self, index, **changes):
        self[index].update(changes)
        self.configure()

    def add_process(self, index, pid, mib=500, **details):
        self[index]["memory"]["used"] += 0 if mib is None or mib <= 500 else mib
        self.change(
            index, processes=[*self[index]["processes"], {"pid": pid, "mib": mib, **details}]
        )
