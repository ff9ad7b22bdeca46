"""Differential privacy for vehicles."""
