import jax
import numpy as np
import pytest

from jaxanim.evaluate.convolution import Convolution


@pytest.mark.parametrize("size", [(1, 1), (8, 12), (6, 9)])
def test_a_wide_convolution_by_tiles_is_the_direct_one_and_so_is_its_gradient(rng, size):
    features, kernel, bias = (rng.standard_normal(shape, np.float32) for shape in ((2, *size, 128), (3, 3, 128, 5), 5))
    tiled, direct = (
        jax.jit(jax.value_and_grad(lambda given, layer=layer: (layer(given) ** 2).mean()))(features)
        for layer in (Convolution.of(kernel, bias), Convolution(kernel, bias))
    )
    for ours, true in zip(tiled, direct, strict=True):
        assert np.abs(ours - true).max() < 1e-4 * np.abs(true).max()
