"""Settings, read from environment variables that begin with CAVITY_."""

from functools import cached_property
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import ByteSize, Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from core.formats.options import Limits
from worker.machine import usable_cores, usable_memory

Lane = Literal["small", "large"]
LANES: tuple[Lane, ...] = ("small", "large")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CAVITY_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("cavity"))
    broker_url: str | None = Field(default=None, pattern=r"^rediss?://")
    database_url: str | None = Field(default=None, pattern=r"^(sqlite|postgresql)")
    threads: PositiveInt = Field(default_factory=lambda: min(usable_cores(), 16))  # a sweep has 16 parts
    small_jobs: PositiveInt = 2  # so that a job of a few seconds can keep one while short ones pass
    large_jobs: PositiveInt = 1
    lease_seconds: float = Field(default=15, ge=2)

    max_job_memory: ByteSize = Field(default_factory=lambda: ByteSize(0.8 * usable_memory()))
    max_queued_jobs: PositiveInt = 2000
    max_stored_bytes: ByteSize = ByteSize(100 << 30)
    max_upload_bytes: ByteSize = ByteSize(2 << 30)
    max_unpacked_bytes: ByteSize = ByteSize(Limits.unpacked_bytes)
    max_markup_bytes: ByteSize = ByteSize(Limits.markup_bytes)
    max_nodes: PositiveInt = Limits.nodes
    max_edges: PositiveInt = Limits.edges
    max_labels: int = Field(default=Limits.labels, ge=2, le=Limits.labels)
    max_columns: PositiveInt = Limits.columns
    max_id_length: PositiveInt = Limits.id_length
    max_nesting: int = Field(default=Limits.nesting, ge=5, le=200)

    @cached_property
    def limits(self) -> Limits:
        return Limits(**{name: int(getattr(self, f"max_{name}")) for name in vars(Limits())})

    @property
    def slots(self) -> list[Lane]:
        """The lane of each worker process on one machine."""
        return [LANES[0]] * self.small_jobs + [LANES[1]] * self.large_jobs

    def folder(self, name: str = "") -> Path:
        """A folder for users' data, which other accounts on the machine cannot read."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.data_dir / name).mkdir(mode=0o700, exist_ok=True)
        return self.data_dir / name
