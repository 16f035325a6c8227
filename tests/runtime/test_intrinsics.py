"""Calls through function pointers."""

import numba
import pytest

from treelearn.runtime.intrinsics import FunctionPointerType


def test_indirect_call_checks_argument_and_return_types():
    pointer_type = FunctionPointerType(0.0, 0.0)
    halve = numba.njit(lambda x: x / 2)
    call_indirect = pointer_type.call_indirect
    address = pointer_type.get_address(halve)
    assert numba.njit(lambda pointer: call_indirect(pointer, (3.0,)))(address) == halve(3.0)
    with pytest.raises(numba.TypingError, match="is called with"):
        numba.njit(lambda pointer: call_indirect(pointer, (3,)))(address)
    with pytest.raises(TypeError, match="must return float64"):
        pointer_type.get_address(numba.njit(lambda x: int(x)))
