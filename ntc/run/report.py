"""The manual's names for the pages, which `ntc.report` makes."""

from ntc.report.pages import comparison_page, run_page

__all__ = ["comparison_page", "run_page"]
