"""Most tests here run twice: on a simulated GPU by `make test-slow`, and on a real one."""

import shutil

import pytest
import simulation
import torch


@pytest.fixture
def simulated(monkeypatch):
    if not shutil.which("cc"):
        pytest.skip("the simulated GPU needs a C compiler")
    simulation.forget_the_driver()
    simulation.install(monkeypatch)
    yield "cpu"
    simulation.forget_the_driver()


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return "cuda"


@pytest.fixture(
    params=[
        pytest.param("simulated", marks=pytest.mark.slow),
        pytest.param("cuda", marks=pytest.mark.gpu),
    ]
)
def device(request):
    return request.getfixturevalue(request.param)
