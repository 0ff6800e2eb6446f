"""Goals, pushes and the policy."""
