"""Lag tables, features, transforms, metrics, files and bundled series."""
