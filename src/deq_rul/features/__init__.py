"""From raw columns to the network's inputs. Every row's features use only its own unit's past."""
