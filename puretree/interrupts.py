"""Stopping work on other threads, which Ctrl-C never reaches."""

from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event

# Whoever hands work to a thread sets this there, and sets the event to call the work off.
called_off: ContextVar[Event | None] = ContextVar("called_off", default=None)


def stop_if_called_off() -> None:
    """Long loops call this often."""
    event = called_off.get()
    if event is not None and event.is_set():
        raise CancelledError
