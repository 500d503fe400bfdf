"""Input checks, files, memory limits and threads, for both packages. Not for users' programs."""
