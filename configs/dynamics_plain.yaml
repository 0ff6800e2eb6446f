# An ablation: a plain LSTM on 2D keypoints. It has no memory to set from the data, so it trains on long rollouts.
memory: plain
width: 128
horizon: 45
updates: 100
epochs: 80
patience: 5
