"""What only versioned agents and stored weights need. Nothing new builds on it."""
