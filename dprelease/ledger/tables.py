"""The ledger's tables. `entries` is the record; every other table can be checked against it."""

from sqlalchemy import Column, Index, Integer, LargeBinary, MetaData, Table, Text

# Format 2 has the tables of format 1. Its entries may hold plans priced as a whole, budgets in rho
# and histories that only the tighter filter admits, which older software would call damage.
FORMAT = 2

metadata = MetaData()

about = Table(
    "dprelease_format",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
)

# Has a row while the ledger may not be written to, because another copy of it may be.
closed = Table("dprelease_closed", metadata, Column("moved_to", Text, primary_key=True))

# `body` is the hashed JSON. The columns before it repeat parts of it, for look-ups.
entries = Table(
    "dprelease_entries",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("dataset", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("name", Text, unique=True),
    Column("charge", Integer, index=True),
    Column("body", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Index("dprelease_entries_by_kind", "dataset", "kind", "number"),
)

# Charges summed by `Spend.group`, so that admission does not slow as the history grows.
totals = Table(
    "dprelease_totals",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("allocation", Text, nullable=False),
    Column("spend_group", Text, nullable=False),
    Column("sums", Text, nullable=False),
)

outputs = Table(
    "dprelease_outputs",
    metadata,
    Column("entry", Integer, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
    Column("state", LargeBinary, nullable=False),
)

# The noisy measurements of named releases. They stay, so that no position is ever drawn twice.
journal = Table(
    "dprelease_journal",
    metadata,
    Column("charge", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("signature", Text, nullable=False),
    Column("answer", LargeBinary, nullable=False),
)

# Digests of private data. They stay out of the chain, of records and of exports.
sources = Table(
    "dprelease_sources",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("path", Text),
    Column("file_digest", Text),
    Column("row_digest", Text, nullable=False),
)

# Of every version so far, and of the steps that streams have published.
claimed = Table(
    "dprelease_claimed_digests",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("dataset", Text, nullable=False),
)

# How free tables were derived from releases. A ledger from before this table gains it when needed.
recipes = Table(
    "dprelease_recipes",
    metadata,
    Column("charge", Integer, primary_key=True),
    Column("csv_sha256", Text, primary_key=True),
    Column("rows", Integer, nullable=False),
    Column("recipe", Text, nullable=False),
)
