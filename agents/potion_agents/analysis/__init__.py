"""Explaining games: the best turns from a decision, and what each turn of a record lost."""
