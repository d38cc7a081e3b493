# @package _global_
# TimeGAN's protocol for its Energy table, which you give as data.path.
defaults:
  - override /data: file

data: {window: 24, holdout: 0.0}
