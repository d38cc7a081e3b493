# @package _global_
defaults:
  - file
  - _self_

data: {name: sines}
