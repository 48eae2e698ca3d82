"""Users' tables and logs to lives. It proposes a layout, and decides nothing else."""
