# The shipped generator, sized for an accelerator.
iterations: 260
updates: 50
batch: 32
patch: 128
learning_rate: 8.0e-4
discriminator_rate: 2.0e-4
judge_width: 48
pixel: 3.0
perceptual: 5.0
perceptual_batch: 32
perceptual_blocks: 5
adversarial: 0.08
matching: 0.6
precision: bfloat16
