"""From flight plans, schedules and recent flights to the routes that will be flown."""
