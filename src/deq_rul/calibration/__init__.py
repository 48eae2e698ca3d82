"""From the blend's estimates to one calibrated distribution of remaining life."""
