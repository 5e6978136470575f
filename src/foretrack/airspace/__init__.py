"""Airspace as stacked volumes, its reservations, and the paths that cross it."""
