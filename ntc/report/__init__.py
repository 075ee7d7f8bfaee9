"""Self-contained pages: the report of a run, and the comparison of several."""

from ntc.report.pages import comparison_page, run_page, save_report

__all__ = ["comparison_page", "run_page", "save_report"]
