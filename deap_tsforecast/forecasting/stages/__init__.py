"""The stages of fitting one series. Each is a function of those before it."""
