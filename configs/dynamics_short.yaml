# A three-minute dynamics model.
learning_rate: 2.0e-3
updates: 400
epochs: 80
patience: 3
