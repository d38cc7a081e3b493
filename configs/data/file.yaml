# @package _global_
# Your own sequences, and the recipe that suits series.
data: {name: file, holdout: 0.1}
model:
  step_noise_size: 32
  generator: {hidden_size: 64, level_size: 256, anchors: 256, shaped: true, calibrated: true}
  critic: {level_size: 256}
train: {steps: 1200}
optim: {eps: 1.0e-5}
