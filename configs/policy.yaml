# The first stage of the shipped policy: one for tracking, reaching and recovery.
task: all
posture: true
reward: {task: 2.8, posture: 1.2, upright: 0.6, control: 0.006, imitate: 0.9, smooth: 0.3, steady: 2, anatomy: 2}
width: 160
steps: 5000000
tune_iterations: 900
tune_envs: 64
evaluations: 40
