"""Dated forecasts, composed from the toolbox parts."""
