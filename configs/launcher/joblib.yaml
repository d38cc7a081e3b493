# @package _global_
# Runs a sweep's jobs side by side on this machine. It needs the joblib extra.
defaults:
  - override /hydra/launcher: joblib

hydra:
  mode: MULTIRUN
  launcher: {n_jobs: -1, batch_size: 1}
