"""A bank's app versions."""

from afterwit.bank.base import Base


class AppVersions(Base):
    """The versions of the app, and how each has done."""
