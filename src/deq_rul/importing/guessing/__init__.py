"""Guessing what tables mean. A guess only fills a key of the layout, and where it is unsure the user is asked."""
