import pytest

from ntc.diagnostics import InputError
from ntc.run.search_options import WorkerOptions


@pytest.mark.parametrize(("jobs", "processes"), [(3, 3), (-1, 8), (-2, 7), (-8, 1), (-20, 1)])
def test_negative_jobs_count_back_from_the_cores(jobs, processes, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 8)
    assert WorkerOptions(jobs).processes == processes


def test_no_jobs_are_refused():
    with pytest.raises(InputError, match="cannot be 0"):
        WorkerOptions(0)
