"""Boxes as GeoJSON (RFC 7946)."""

import io
import warnings

import pandas as pd

_FEATURE = (
    '{{"type":"Feature","geometry":{{"type":"Polygon","coordinates":'
    '[[[{0},{2}],[{1},{2}],[{1},{3}],[{0},{3}],[{0},{2}]]]}},"properties":{4}}}'
)
_BATCH = 50_000


def warn_unless_degrees(table: pd.DataFrame, x: str, y: str) -> None:
    """GeoJSON has one coordinate system, so a map in any other is drawn in the wrong place."""
    longitudes, latitudes = table.iloc[:, :2].abs(), table.iloc[:, 2:4].abs()
    too_far = (longitudes > 180).any(axis=None) or (latitudes > 90).any(axis=None)
    if too_far or (x.lower().startswith("lat") and y.lower().startswith(("lon", "lng"))):
        warnings.warn(
            f"GeoJSON is read as longitude and then latitude, in degrees, which {x!r} and {y!r} "
            "do not seem to be. Tell your map program their coordinate system, or save as CSV.",
            stacklevel=3,
        )


def to_geojson(table: pd.DataFrame) -> bytes:
    """One anticlockwise polygon for each box, with the table's other columns as properties."""
    out = io.BytesIO()
    out.write(b'{"type":"FeatureCollection","features":[\n')
    for start in range(0, len(table), _BATCH):
        batch = table.iloc[start : start + _BATCH]
        edges = [batch[name].tolist() for name in table.columns[:4]]
        properties = batch.iloc[:, 4:].to_json(orient="records", lines=True).splitlines()
        features = ",\n".join(map(_FEATURE.format, *edges, properties))
        out.write((",\n" * bool(start) + features).encode())
    out.write(b"\n]}\n")
    return out.getvalue()
