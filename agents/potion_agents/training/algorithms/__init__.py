"""An algorithm is a function of a `Run`. `registry.ALGORITHMS` names these."""
