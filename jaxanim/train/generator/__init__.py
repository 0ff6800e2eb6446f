"""Training the pose-to-image GAN."""
