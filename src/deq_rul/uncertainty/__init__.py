"""From a trained network to a calibrated distribution of RUL."""
