"""Compiled code that grows, runs and fits formulas packed into arrays."""
