# The first stage of the shipped full-body policy, sized for an accelerator. The first five weights are the paper's.
reward:
  {task: 0.05, imitate: 0.05, upright: 0.01, control: 0.01, alive: 0.5, depth: 0.02, smooth: 0.005, steady: 0.04, anatomy: 0.08}
width: 256
tracks: 16384
replays: 40
envs: 8192
iterations: 20
tune_iterations: 250
tune_envs: 1024
tune_horizon: 24
tune_learning_rate: 2.0e-3
unroll: 12
minibatches: 12
discount: 0.88
gae_lambda: 0.75
final_rate: 0.1
mirror: false
learn_noise: true
limb_credit: 0
residual: 0
