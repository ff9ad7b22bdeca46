"""From tracks to windows, their split among vehicles, and the errors that score them."""
