"""What can go wrong with workers."""


class WorkerError(ConnectionError):
    """The workers cannot be used, or can be no longer. Every answer given so far is right."""


class WorkerLost(WorkerError):
    def __init__(self, address: str) -> None:
        super().__init__(f"lost the worker at {address}")
        self.address = address
