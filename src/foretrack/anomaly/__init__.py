"""Flagging flights that depart from the pattern, and saying how."""
