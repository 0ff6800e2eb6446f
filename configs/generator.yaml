# The shipped generator: sized for two CPU cores, so it trains on small crops at a high rate.
iterations: 150
learning_rate: 1.2e-3
discriminator_rate: 4.0e-4
pixel: 2.0
adversarial: 0.1
matching: 0.3
perceptual: 5.0
# Those losses favour blur more than whole LPIPS does. On the validation pairs, half the correction scores best.
strength: 0.5
