"""A request that is turned down. It stands apart from errors.py, so that a job can run without SQLAlchemy."""


class Refusal(Exception):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status
