# @package _global_
# Checks an installation, offline, in seconds. It learns nothing worth seeing.
data:
  bundled: true
model:
  noise_size: 8
  embedding_size: 4
  generator: {hidden_size: 16, head_size: 16}
  critic: {hidden_size: 16, head_size: 16}
train: {steps: 20, batch_size: 16, critic_iterations: 2}
optim: {eps: 1.0e-5}
log: {every: 5}
eval: {every: 10, sequences: 32}
