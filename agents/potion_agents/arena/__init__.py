"""The arena: seeded, paired games between agents, with honest error bars."""
