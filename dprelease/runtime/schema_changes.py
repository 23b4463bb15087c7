"""What a newer schema may change, and what it keeps of the accounts."""

from typing import Any

from dprelease.errors import SchemaError
from dprelease.schema import DatetimeColumn, Schema, fold


def period_column(schema: Schema) -> DatetimeColumn | None:
    column = schema.column(schema.unit.time) if schema.unit.time else None
    return column if column and column.temporal else None


def same_schema(one: Schema, other: Schema) -> bool:
    return one.to_stored() == other.to_stored()


def only_extends(old: Schema, new: Schema) -> bool:
    """Whether both are append-only, and differ at most in the upper bound of that column."""

    def without_end(schema: Schema) -> dict[str, Any]:
        fields = schema.to_dict()
        fields["columns"][schema.column(schema.append_only or "").name].pop("max", None)
        return fields

    return bool(old.append_only and new.append_only) and without_end(old) == without_end(new)


def _unit_rule(schema: Schema) -> object:
    """What else decides, in one file, which rows are one unit."""
    if schema.unit.column is None:
        return fold(schema.weight or "")
    listed = schema.unit_column
    source = fold((listed and listed.source) or schema.unit.column)
    return source, listed and listed.prefix, listed and listed.lookup


def _relinked(old: Schema, new: Schema) -> bool:
    """Whether a table of both reaches its unit in another way, or is no longer private."""

    def route(schema: Schema, name: str) -> object:
        link = schema.links.get(name)
        return link and (link.by, _unit_rule(schema.alone(name)))

    return any(route(old, name) != route(new, name) for name in old.links if name in new.tables)


def check_same_unit(old: Schema, new: Schema, *, reinterpreted: bool) -> None:
    """A newer file may name its columns anew. One that was spent from cannot be `reinterpreted`."""
    other_rule = _unit_rule(old) != _unit_rule(new) or _relinked(old, new)
    if old.unit != new.unit or (reinterpreted and other_rule):
        raise SchemaError(
            f"The unit cannot change: all that was spent protects {old.unit.describe()}."
        )
    before, after = period_column(old), period_column(new)
    if (
        before
        and after
        and (
            after.low > before.low or after.high < before.high or after.timezone != before.timezone
        )
    ):
        raise SchemaError(f"The periods of {before.name!r} can be extended, but not moved or cut.")
