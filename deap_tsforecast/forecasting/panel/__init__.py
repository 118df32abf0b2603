"""Forecasting many series at once."""
