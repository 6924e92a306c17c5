"""Why a call to the market failed."""


class Error(Exception):
    """A call to the market failed."""


class Unreachable(Error):
    """The market did not serve the call, however often it was repeated."""


class Refused(Error):
    """The market turned the call down.

    `kind` is `invalid`, `not_found`, `ambiguous`, `conflict`, or `denied` for a login.
    """

    def __init__(self, message: str, kind: str = "invalid") -> None:
        super().__init__(message)
        self.kind = kind
