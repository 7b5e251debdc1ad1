"""A bank's suite."""

from afterwit.bank.base import Base


class Suite(Base):
    """Tests made from settled faults, and running them on the app."""
