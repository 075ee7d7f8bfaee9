"""The torch back end, and live modules made from its source."""
