"""Finding people and their keypoints."""
