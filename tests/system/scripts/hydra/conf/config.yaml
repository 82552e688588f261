defaults:
  - model: small
  - _self_

x: 0
lr: 0.1
noise: 0.5
dims: [1]
