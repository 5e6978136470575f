"""Where an aircraft will be, how sure that is, and when it will land."""
