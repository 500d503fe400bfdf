"""The arena: seeded, paired games between agents, with confidence intervals."""
