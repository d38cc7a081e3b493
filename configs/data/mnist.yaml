# @package _global_
data: {name: mnist}
