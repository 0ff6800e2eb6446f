# The shipped parser's decoder.
width: 32
iterations: 180
synthetic: 60
