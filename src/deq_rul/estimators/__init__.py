"""Estimators of remaining life behind one interface, and their blend."""
