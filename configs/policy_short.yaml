# A two-minute policy, for comparing seeds and variants.
iterations: 30
tune_iterations: 80
