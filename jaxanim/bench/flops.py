"""Counting a program's arithmetic. XLA's own count takes each loop's body once."""

import math

from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params


def _product_flops(equation: JaxprEqn) -> int:
    left, right, out = (getattr(variable.aval, "shape", ()) for variable in [*equation.invars[:2], equation.outvars[0]])
    numbers = equation.params["dimension_numbers"]
    if equation.primitive.name == "dot_general":
        return 2 * math.prod(out) * math.prod(left[axis] for axis in numbers[0][0])
    # Dilating the input adds zeros, which no implementation multiplies.
    taps = math.prod(right) // right[numbers.rhs_spec[0]]
    return 2 * math.prod(out) * taps // math.prod(equation.params["lhs_dilation"])


def matrix_flops(jaxpr: Jaxpr) -> int:
    """In matrix products and convolutions. A loop whose length depends on the data counts once."""
    flops = 0
    for equation in jaxpr.eqns:
        name, inner = equation.primitive.name, sum(map(matrix_flops, jaxprs_in_params(equation.params)))
        if name in ("dot_general", "conv_general_dilated"):
            flops += _product_flops(equation)
        elif name == "shard_map":
            flops += inner * equation.params["mesh"].size
        else:
            flops += inner * (equation.params["length"] if name == "scan" else 1)
    return flops
