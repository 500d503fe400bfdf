"""A frozen suite of tasks, which gives any agent one score."""
