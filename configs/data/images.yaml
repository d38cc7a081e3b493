# @package _global_
# Your own pictures. Without a size, small ones keep theirs, and others become 32 x 32.
data: {name: images, image_size: null}
