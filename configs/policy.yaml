# The shipped policy: one for tracking, reaching and recovery.
task: all
width: 192
iterations: 150
tune_iterations: 1400
tune_envs: 64
tune_learning_rate: 2.0e-3
