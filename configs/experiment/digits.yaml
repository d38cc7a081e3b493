# @package _global_
# The digits 0 to 2 at 14 x 14, as in RCGAN (Esteban et al. 2017).
data: {keep_labels: [0, 1, 2], image_size: 14, pixels_per_step: 14}
model: {noise_size: 32}
train: {steps: 3000}
