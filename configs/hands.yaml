# The shipped hand generator.
renders: 3000
iterations: 80
