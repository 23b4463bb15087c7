"""Why a ledger is read-only: the stage that a move from it, or to it, has reached."""

import re
from typing import Literal, NamedTuple, cast

import sqlalchemy as sa

from dprelease.ledger.tables import closed

Stage = Literal["leaving", "left", "arriving"]


class Closure(NamedTuple):
    """`address` is the other ledger's. `token` names one copy, as no address can."""

    address: str
    stage: Stage
    token: str = ""  # empty where the first release made the move

    @classmethod
    def read(cls, connection: sa.Connection) -> "Closure | None":
        text = connection.scalar(closed.select())
        if text is None:
            return None
        if parts := re.fullmatch(r"(.*) \[(leaving|left|arriving):(\w*)\]", text, re.DOTALL):
            return cls(parts[1], cast(Stage, parts[2]), parts[3])
        return cls(text, "left")

    def write(self, connection: sa.Connection) -> None:
        connection.execute(closed.delete())
        text = f"{self.address} [{self.stage}:{self.token}]"
        connection.execute(closed.insert().values(moved_to=text))

    def describe(self) -> str:
        return {
            "leaving": f"is read-only until its move to {self.address} ends: run that move again",
            "left": f"was moved to {self.address} and is read-only",
            "arriving": f"is a read-only copy from an unfinished move of {self.address}",
        }[self.stage]
