# @package _global_
# Your own sequences, and the recipe that suits series.
data: {name: file, holdout: 0.1}
model:
  step_noise_size: 8
  generator: {hidden_size: 64, head_size: 128}
log: {samples_every: 500}
