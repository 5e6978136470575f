"""The airspace now: a feed's fixes, forecast and scored as they arrive."""
