# The last stage of the shipped policy, for --start.
posture: true
reward: {task: 2.8, posture: 1.2, upright: 0.6, control: 0.006, imitate: 0.9, smooth: 0.3, steady: 2, anatomy: 2}
width: 160
steps: 0
tune_iterations: 300
tune_envs: 64
tune_learning_rate: 8.0e-4
evaluations: 3
