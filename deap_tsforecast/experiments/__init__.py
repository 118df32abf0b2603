"""Seeded experiments, islands, checkpoints and a parallel map."""
