name: mnist
root: null
pixels_per_step: 28
bundled: false
mirror: null
timeout: 15.0
