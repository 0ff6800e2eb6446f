"""Training the parser's decoder."""
