"""Offloading to a UAV and a roadside unit (RSU)."""
