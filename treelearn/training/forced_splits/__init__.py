"""Forced splits and leaves, which the user specifies with ``steering`` or the editor."""
