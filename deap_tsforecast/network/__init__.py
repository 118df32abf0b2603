"""Bayesian networks encoded as trees of trees (Novobilski & Kamangar)."""
