"""Python runs this first in the processes that the tests start.

A third of a short training run would go on looking for garbage among torch's objects, while they
are imported and at the exit. `test_installing.py` trains without this.
"""

import atexit
import gc
import sys

gc.set_threshold(50_000)


@atexit.register
def skip_the_last_collections():
    if "torch" in sys.modules:
        gc.freeze()
