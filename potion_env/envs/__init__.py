"""Adapters to PettingZoo and Gymnasium. They hold no rules."""
