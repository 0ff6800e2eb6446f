# The shipped policy: one for tracking, reaching and recovery.
task: all
width: 160
iterations: 100
tune_iterations: 1250
tune_envs: 64
tune_learning_rate: 2.0e-3
