"""The agents' compiled code. Private. It imports only from this folder and from the engine,
because the compile cache follows those two."""
