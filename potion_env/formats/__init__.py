"""The files that people may write: positions, records and tile tables."""
