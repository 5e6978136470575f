"""Searches over models, and the figures of the papers."""
