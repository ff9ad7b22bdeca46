"""Defences against poisoning, and what the roadside unit measures for them."""
