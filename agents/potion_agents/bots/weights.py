"""Where 0.1.0 kept `Weights`. The compatibility tests run on every release, and import it here."""

from ..models.weights import Weights

__all__ = ["Weights"]
