"""Plumbing for the whole package: compiling, argument checks, random draws and documents."""
