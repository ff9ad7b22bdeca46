"""Learning parts that every system shares."""
