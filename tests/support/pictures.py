import numpy as np

PICTURE = np.kron(
    np.uint8([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [128, 128, 128]]]), np.ones((24, 32, 1), np.uint8)
)
