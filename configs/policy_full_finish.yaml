# The second stage of the shipped full-body policy, for --start. It keeps knees further from bending backwards.
reward:
  {task: 0.05, imitate: 0.05, upright: 0.01, control: 0.01, alive: 0.5, depth: 0.02, smooth: 0.005, steady: 0.04, anatomy: 0.3}
width: 256
iterations: 0
envs: 2048
unroll: 12
minibatches: 12
discount: 0.88
gae_lambda: 0.75
tune_iterations: 120
tune_envs: 128
tune_horizon: 32
tune_learning_rate: 2.0e-4
tune_noise: 0.06
