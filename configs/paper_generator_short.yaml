# The paper's pose-only generator, for --video with --start none, scaled down for two cores.
sees: pose
width: 64
learning_rate: 3.0e-3
iterations: 150
perceptual_batch: 2
perceptual_blocks: 3
temporal: 0.5
