"""Reading plans, schedules, and whatever else a count of traffic can start from."""

from foretrack.routes.plans.sorting import Recorded, read_history, read_recorded, read_traffic

__all__ = ["Recorded", "read_history", "read_recorded", "read_traffic"]
