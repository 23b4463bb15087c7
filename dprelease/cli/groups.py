"""Groups of commands that take in the registry's families, and load one only when it is used."""

from typing import Any, ClassVar

import typer
from typer.core import TyperCommand, TyperGroup

from dprelease.registry import FAMILIES, Family

# Headings in `dprelease --help`.
DATA, SPEND, AUDIT, OUTSIDE = _PANELS = (
    "Data sets",
    "Spending",
    "Auditing",
    "Advice and tools that spend nothing",
)


class Commands(TyperGroup):
    """Lists commands in their order of use. A subclass's `prefix` is the word before them."""

    prefix: ClassVar[str] = ""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._unloaded: dict[str, Family] = {}
        self._listing = False
        for family in FAMILIES.values():
            prefix, _, name = (family.command or "").rpartition(" ")
            if name and prefix == self.prefix and name not in self.commands:
                panel = None if prefix else SPEND
                self.add_command(TyperCommand(name, help=family.summary, rich_help_panel=panel))
                self._unloaded[name] = family

    def list_commands(self, ctx: Any) -> list[str]:
        panels = {name: getattr(c, "rich_help_panel", None) for name, c in self.commands.items()}
        return sorted(panels, key=lambda name: (*_PANELS, panels[name]).index(panels[name]))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        family = self._unloaded.get(cmd_name)
        if family is None or self._listing:
            return super().get_command(ctx, cmd_name)
        from dprelease.cli.families import command_of

        alone = typer.Typer(add_completion=False, rich_markup_mode="markdown")
        alone.command(cmd_name, help=family.summary)(command_of(family.request.for_command()))
        return typer.main.get_command(alone)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self._listing = True
        try:
            super().format_help(ctx, formatter)
        finally:
            self._listing = False


def group(prefix: str, summary: str) -> typer.Typer:
    """The commands that follow `prefix`, as in `dprelease release histogram`."""
    commands = type("Commands", (Commands,), {"prefix": prefix})
    return typer.Typer(name=prefix, cls=commands, no_args_is_help=True, help=summary)
