# The shipped full-body policy, sized for an accelerator. Terms that are averaged over the limbs weigh more, for its four.
task: all
posture: true
reward: {task: 5, posture: 2, upright: 0.6, control: 0.006, imitate: 1.5, depth: 1.6, smooth: 0.3, steady: 3, anatomy: 4}
width: 256
tracks: 8192
replays: 20
envs: 8192
steps: 40000000
tune_iterations: 350
tune_envs: 1024
tune_learning_rate: 2.5e-3
tune_rest: 30
tune_stay: 24
