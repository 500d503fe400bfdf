"""One `Learner` in each file. `registry.ALGORITHMS` lists them."""
