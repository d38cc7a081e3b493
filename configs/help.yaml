hydra:
  help:
    template: |
      usage: seqwgan train [-m] [KEY=VALUE ...]

      Train a recurrent WGAN-GP, by default on MNIST. Each run gets a folder under outputs/.

      examples:
        experiment=smoke                              check an installation, in seconds
        data=file data.path=mine.csv data.window=24   learn windows of your own table
        resume=outputs/RUN train.steps=6000           continue a run
        -m optim.lr=1e-3,3e-3 seed=0,1                sweep over four runs

      common keys:
        train.steps, train.batch_size, train.critic_iterations, optim.lr, loss.lambda_gp,
        model.cell (lstm, gru), device, seed, hydra.run.dir,
        data.id_column, data.time_column, data.label_column, data.holdout

      presets, chosen as GROUP=NAME:
      $APP_CONFIG_GROUPS
      --cfg job prints every key with its value, and --hydra-help Hydra's own flags.
