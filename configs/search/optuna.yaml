# @package _global_
# Looks for the lowest score. It needs `pip install ".[optuna]"`.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    direction: minimize
    n_trials: 20
    n_jobs: 1
    sampler: {seed: 0}
    params:
      optim.lr: tag(log, interval(3e-4, 1e-2))
      loss.lambda_gp: tag(log, interval(0.1, 30))
      train.critic_iterations: range(2, 6)
