# The shipped hand generator, sized for an accelerator.
renders: 12000
rendered_share: 0.5
iterations: 200
batch: 32
perceptual_batch: 32
perceptual_blocks: 5
precision: bfloat16
