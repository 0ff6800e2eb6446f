# The shipped dynamics model, with the paper's schedule.
learning_rate: 1.0e-3
patience: 10
width: 96
epochs: 200
offset_width: 8
