"""Adapters to PettingZoo, Gymnasium and OpenSpiel. They hold no rules."""
