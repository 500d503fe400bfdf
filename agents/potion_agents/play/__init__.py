"""`potion play` and `potion replay`: games with people, in a browser or a terminal."""
