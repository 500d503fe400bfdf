"""The one way that a user's code is named, fixed, and sent to other processes."""
