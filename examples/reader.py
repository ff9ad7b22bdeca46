"""A reader for a format that Kerbline does not know: trips as GeoJSON lines, with their times.

kerbline run examples/reader.toml
(cd examples && kerbline trace reader.geojson --reader reader:read_trips)
"""

import json
from pathlib import Path


def read_trips(path: Path) -> list[dict]:
    """One row for each point of each trip. Kerbline then projects and cleans the rows."""
    rows = []
    for trip in json.loads(path.read_text(encoding="utf-8"))["features"]:
        about, points = trip["properties"], trip["geometry"]["coordinates"]
        for number, (longitude, latitude) in enumerate(points):
            time_s = about["start_s"] + number * about["step_s"]
            rows.append(
                {"vehicle": about["van"], "time": time_s, "lon": longitude, "lat": latitude}
            )
    return rows
