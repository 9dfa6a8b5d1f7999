"""What the package raises."""


class Error(RuntimeError):
    """The base of the package's errors; raised itself when the cuscribe program or a log fails."""


class TooLateError(Error):
    """CUDA was loaded before start()."""


class LinesLostError(Error):
    """A capture lacks some of its lines, or of their text. It still holds the rest."""


class GpuError(Error):
    """The GPU failed during a capture, which holds what was printed until then."""


class LogWarning(UserWarning):
    """A log is damaged, unfinished or reports losses, or its lines cannot be proved complete."""
