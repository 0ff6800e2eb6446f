"""A request, checked and turned into arrays: moves, gestures and following."""
