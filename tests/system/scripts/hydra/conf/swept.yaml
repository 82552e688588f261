defaults:
  - config
  - _self_

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      x: range(0, 3)
      model: glob(*)
