"""A bank's alerts."""

from afterwit.bank.base import Base


class Alerts(Base):
    """What the owner should hear of at once."""
