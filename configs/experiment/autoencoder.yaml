# @package _global_
# Images by a warm start as a variational autoencoder, and then by WGAN-GP.
model:
  generator: {kind: variational, hidden_size: 128, mapped: false, prior_components: 16}
  critic: {hidden_size: 64, head_size: 64, score: mean, by_columns: false}
train: {steps: 3000, critic_iterations: 5}
eval: {every: 100}
