"""What the body is asked to do: goals, pushes, rewards, environments and the policy."""
