# @package _global_
# Your own sequences, and the recipe that suits series.
data: {name: file, holdout: 0.1}
model:
  step_noise_size: 16
  generator: {hidden_size: 64, head_size: 128, level_size: 256}
  critic: {level_size: 256}
train: {steps: 1200}
log: {samples_every: 500}
