"""Whether an input is like training: faults in one life, and drift in a fleet."""
