# The paper's pose-only generator, for --video with --start none, scaled down to an hour on two cores.
sees: pose
paints: person
patch: 96
learning_rate: 1.5e-3
iterations: 150
batch: 4
perceptual_batch: 4
temporal: 0.5
