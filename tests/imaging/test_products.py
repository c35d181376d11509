import torch
from hypothesis import given
from hypothesis import strategies as st

from picksort.imaging.products import dot_products


@given(st.integers(1, 1500), st.integers(1, 70), st.integers(1, 40))
def test_it_is_the_matrix_product(rows, columns, length):
    generator = torch.Generator().manual_seed(0)
    first, second = (torch.randn(count, length, generator=generator) for count in (rows, columns))
    torch.testing.assert_close(dot_products(first, second), first @ second.T, atol=1e-4, rtol=0)
