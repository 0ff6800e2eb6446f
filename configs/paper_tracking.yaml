# The paper's tracking weights and seed, with PPO alone. It gives no formulas, so the terms are those in docs/training.md.
task: tracking
reward: {task: 0.1, upright: 0.01, control: 0.01, alive: 1.0, imitate: 0, depth: 0, smooth: 0, steady: 0, anatomy: 0, posture: 0}
steps: 15000000
tune_iterations: 0
seed: 666
