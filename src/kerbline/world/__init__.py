"""The world that every system shares: traffic, radio, processors and tasks."""
