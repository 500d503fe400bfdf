"""The scripted baseline."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import GameBatch
from potion_env.agent import BatchedAgent

from ..kernels.greedy import greedy_actions


class Greedy(BatchedAgent):
    """Takes the pick that fills most holes, drinks what fills more, and never asks for Help."""

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        actions = np.full(len(batch), -1)
        greedy_actions(batch._structs, batch._active_column(active), actions)
        return actions
