import pytest

from kernels import KERNELS, Kernel


@pytest.fixture(params=KERNELS)
def kernel(request):
    return Kernel(request.param)
