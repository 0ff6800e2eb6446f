"""Training the policy: PPO, then fine-tuning."""
