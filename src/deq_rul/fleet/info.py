"""Where a fleet's histories came from, which its model and reports carry along."""

from typing import Literal

from deq_rul.fleet.layout import Layout
from deq_rul.storage import Record


class FleetInfo(Record):
    name: str
    kind: Literal["files", "cmapss", "simulated"]
    layout: Layout
    sensor_names: dict[str, str] = {}  # column -> what engineers call it

    @property
    def title(self) -> str:
        return f"{self.name} (simulated)" if self.kind == "simulated" else self.name
