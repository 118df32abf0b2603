"""A DEAP plugin that evolves forecasting models a person can read."""
