# The paper's full-body weights, with PPO alone, for --body full. The terms' formulas are those in docs/training.md.
task: tracking
reward: {task: 0.05, imitate: 0.05, upright: 0.01, control: 0.01, alive: 0.5, depth: 0, smooth: 0, steady: 0, anatomy: 0, posture: 0}
steps: 15000000
tune_iterations: 0
seed: 666
