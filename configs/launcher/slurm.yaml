# @package _global_
# Submits a sweep's jobs to Slurm. It needs the submitit extra.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN
  launcher: {cpus_per_task: 4, mem_gb: 8, timeout_min: 60, max_num_timeout: 100}
