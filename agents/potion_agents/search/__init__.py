"""Searches. Each values its leaves with an `Evaluator`."""
