"""What to do and when, read from the distribution of remaining life."""
