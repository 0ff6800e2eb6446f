# The last stage of the shipped full-body policy, for --start. Terms that are averaged over limbs weigh more, for its four.
posture: true
reward: {task: 5, posture: 2, upright: 0.6, control: 0.006, imitate: 1.5, depth: 1.6, smooth: 0.3, steady: 3, anatomy: 5}
width: 256
mirror: false
steps: 0
tune_iterations: 600
tune_envs: 64
tune_learning_rate: 1.2e-3
tune_hold: 120
tune_rest: 30
