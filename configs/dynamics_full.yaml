# The shipped full-body dynamics model, sized for an accelerator.
width: 160
batch: 8192
windows: 512
updates: 200
epochs: 170
patience: 3
learning_rate: 2.0e-3
offset_width: 8
