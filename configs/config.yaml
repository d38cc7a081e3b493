# docs/configuration.md explains every key.
defaults:
  - _self_
  - help
  - data: mnist
  - experiment: null
  - search: null
  - launcher: null
  - override hydra/job_logging: none

seed: 0
device: auto
resume: null
init: null

data:
  holdout: 0.04
  # Image sets:
  root: null
  pixels_per_step: 28
  image_size: 28
  keep_labels: null
  bundled: false
  mirror: null
  timeout: 15.0
  # With data=file:
  path: null
  window: null
  stride: 1
  id_column: null
  time_column: null
  label_column: null
  columns: null
  drop_columns: null
  header_row: null
  separator: null
  decimal: null
  date_order: null
  interpolate: false
  layout: null
  encoding: null
  missing_values: null
  kinds: null
  ignore_rules: null
  clip: false
  confidential: auto
  known_columns: null
  exportable: true

model:
  cell: lstm
  backend: auto
  conditional: true
  noise_size: 48
  step_noise_size: 0
  embedding_size: 16
  segment_length: 64
  generator:
    kind: auto
    hidden_size: 64
    num_layers: 1
    head_size: 128
    mapped: true
    prior_components: 0
    calibrated: false
  critic:
    hidden_size: 32
    num_layers: 1
    head_size: 256
    level_size: 0
    score: joint
    by_columns: true
    bidirectional: false
    constraint: null
    clip_at: 0.01

train:
  steps: 6000
  critic_iterations: 2
  batch_size: 64
  ema_decay: 0.995
  cuda_graphs: false
  replay: null

loss:
  kind: wasserstein
  lambda_gp: 10.0
  penalty: two_sided

likelihood: {warm_start: 0.85, prior: 20.0, critic_weight: 1.0}

optim:
  lr: 0.003
  critic_lr: null
  generator_lr: null
  betas: [0.0, 0.9]
  eps: 1.0e-8
  decay_fraction: 0.5

privacy:
  epsilon: null
  delta: null
  public: null
  public_init: false
  batch_size: null
  warm_steps: null

log: {every: 20, samples_every: null}
checkpoint: {every: 200}
eval: {every: 250, score: auto, sequences: 6000}

hydra:
  job: {name: train, chdir: false}
  run: {dir: "outputs/${seqwgan_run_name:}"}
  sweep: {dir: "outputs/sweep_${seqwgan_run_name:}"}
  output_subdir: null # a run writes its own config.yaml, once it knows that the folder is free
  callbacks: {check_sweep: {_target_: seqwgan._cli.train.CheckSweep}}
