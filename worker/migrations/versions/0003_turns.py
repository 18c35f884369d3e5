"""A job is sent to one worker, with its memory and how long it has proved to be. Owners' turns are kept."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("memory", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("length", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("leaving", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("jobs", sa.Column("worker", sa.String(length=32), nullable=True))
    op.drop_table("workers")  # it holds only heartbeats
    op.create_table(
        "workers",
        sa.Column("id", sa.String(length=32), primary_key=True),
        sa.Column("team", sa.String(length=32), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("memory", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "turns",
        sa.Column("lane", sa.Text(), primary_key=True),
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("served_at", sa.Double(), nullable=False),
    )
