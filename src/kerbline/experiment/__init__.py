"""Experiments: their settings, running them, their folders and their reports."""
