# @package _global_
# Your own sequences. A null takes what suits the data and its generator, once those are known.
data: {name: file, holdout: 0.1}
model:
  noise_size: 32
  step_noise_size: 32
  segment_length: null
  generator: {hidden_size: null, head_size: null, mapped: false, calibrated: true}
  critic:
    hidden_size: null
    head_size: null
    level_size: null
    score: null
    bidirectional: null
    by_columns: false
train: {steps: 3600, batch_size: null, critic_iterations: null}
likelihood: {warm_start: null}
loss: {kind: null, lambda_gp: null, penalty: null}
# Some weights have no gradient but rounding, which Adam would magnify with a smaller eps.
optim: {eps: 1.0e-5}
eval: {every: 450}
