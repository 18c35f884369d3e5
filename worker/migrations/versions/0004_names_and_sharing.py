"""Graphs and jobs have names and can be shared. A graph keeps the Idempotency-Key that it came with."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("graphs", sa.Column("name", sa.Text(), nullable=True))
    op.add_column("graphs", sa.Column("idempotency_key", sa.String(length=64), nullable=True))
    op.add_column("graphs", sa.Column("fingerprint", sa.String(length=64), nullable=True))
    op.create_index("graphs_by_key", "graphs", ["owner", "idempotency_key"], unique=True)
    op.add_column("jobs", sa.Column("name", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("borrowed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "shares",
        sa.Column("item", sa.String(length=32), primary_key=True),
        sa.Column("reader", sa.Text(), primary_key=True),
    )
    op.create_index("shares_by_reader", "shares", ["reader", "item"])
    _name_graphs_as_their_files()
    op.execute("UPDATE jobs SET name = (SELECT name FROM graphs WHERE graphs.id = jobs.graph)")


def _name_graphs_as_their_files() -> None:
    """One at a time, since a summary may take megabytes."""
    connection = op.get_bind()
    for graph in connection.scalars(sa.text("SELECT id FROM graphs")).all():
        summary = connection.scalar(sa.text("SELECT summary FROM graphs WHERE id = :id"), {"id": graph})
        if name := json.loads(summary)["name"]:
            values = {"id": graph, "name": name.replace("\0", "\N{REPLACEMENT CHARACTER}")}
            connection.execute(sa.text("UPDATE graphs SET name = :name WHERE id = :id"), values)
