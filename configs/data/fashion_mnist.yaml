# @package _global_
data: {name: fashion_mnist}
