"""The numpy and torch back ends."""
