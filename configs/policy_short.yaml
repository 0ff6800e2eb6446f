# A three-minute policy, for comparing seeds and variants.
steps: 2000000
tune_iterations: 60
