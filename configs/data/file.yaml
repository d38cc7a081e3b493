# @package _global_
# Your own sequences, and the recipe that suits series.
data: {name: file, holdout: 0.1}
model:
  noise_size: 32
  step_noise_size: 32
  generator:
    hidden_size: 96
    mapped: false
    # Only the direct generator has these guides.
    level_size: 256
    anchors: 256
    shaped: true
    calibrated: true
  critic: {hidden_size: 64, head_size: 64, level_size: 256, score: null, by_columns: false}
train: {steps: 3600, batch_size: 32, critic_iterations: 4}
likelihood: {warm_start: 0.8}
# These, and the critic's score, depend on the generator.
loss: {kind: null, lambda_gp: null, penalty: null}
# Some weights have no gradient but rounding, which Adam would magnify with a smaller eps.
optim: {eps: 1.0e-5}
eval: {every: 450}
