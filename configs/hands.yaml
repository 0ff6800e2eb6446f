# The shipped hand generator.
iterations: 200
