"""What a fleet is: its layout, lives and folds, and a simulator."""
