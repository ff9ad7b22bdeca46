import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kerbline.learn.packing import Layout, pack

TREES = st.tuples(
    arrays(np.float32, (2, 3)), arrays(np.int32, ()), arrays(bool, (4,)), arrays(np.float32, ())
)
_pack = jax.jit(pack)


@given(TREES, TREES)
def test_every_bit_comes_back(first, second):
    both = Layout(first).unpack(np.stack([_pack(first), _pack(second)]))
    for unpacked, *leaves in zip(both, first, second, strict=True):
        expected = np.stack(leaves)
        assert (unpacked.dtype, unpacked.shape) == (expected.dtype, expected.shape)
        assert unpacked.tobytes() == expected.tobytes()
