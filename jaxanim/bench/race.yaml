# The contenders of `jaxanim bench --data`, ours first. Brax's settings are the best of thirteen on the validation split.
ppo:
  policy: {steps: 10000000, tune_iterations: 0, tracks: 1024, replays: 20, width: 96}
gradients:
  policy:
    {steps: 0, tune_iterations: 180, tune_updates: 15, tune_horizon: 16, tune_learning_rate: 8.0e-3, width: 96, tracks: 1024, replays: 20,
     tune_hold: 0, residual: 0}
brax_ppo: &brax
  backend: learned
  reward: {task: 3, alive: 2, imitate: 0.1, depth: 0, steady: 0, anatomy: 0.3, smooth: 0.05}
  networks:
    policy_hidden_layer_sizes: [128, 128]
    value_hidden_layer_sizes: [128, 128]
    distribution_type: normal
    noise_std_type: log
    init_noise_std: 0.7
  ppo:
    num_timesteps: 200000000
    num_evals: 2000
    num_envs: 1024
    unroll_length: 8
    batch_size: 128
    num_minibatches: 8
    num_updates_per_batch: 4
    learning_rate: 5.0e-4
    discounting: 0.9
    gae_lambda: 0.8
    clipping_epsilon: 0.2
    entropy_cost: 0.0
    max_grad_norm: 0.5
    normalize_observations: true
    normalize_observations_std_eps: 1.0e-3
brax_ppo_mjx: {<<: *brax, backend: mjx}
