# The dataset of the shipped dynamics model and policy.
episodes: 8192
