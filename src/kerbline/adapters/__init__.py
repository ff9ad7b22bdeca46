"""Kerbline in the terms of other tools: Gymnasium and Flower."""
