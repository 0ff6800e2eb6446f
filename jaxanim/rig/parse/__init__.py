"""Which part of the person each pixel shows: a frozen DINOv2, and a decoder that we train."""
