"""Formulas over lags (Kim & Zhang)."""
