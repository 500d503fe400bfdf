"""Games as torch tensors, on a CPU or a GPU. It needs torch, so `potion_env` does not import it."""

from .batch import TensorBatch
from .games import TensorStep

__all__ = ["TensorBatch", "TensorStep"]
