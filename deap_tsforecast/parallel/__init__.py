"""Running work on SCOOP."""
