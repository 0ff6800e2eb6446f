# The paper's pose-only generator, for --video with --start none, scaled down to half an hour on two cores.
sees: pose
width: 64
learning_rate: 3.0e-3
iterations: 100
temporal: 0.5
