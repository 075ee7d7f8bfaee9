import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from ntc.prepare.cases import Cases


def most_threads(x):
    return [max(own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas")]


def test_cases_are_predicted_on_one_thread_and_the_others_are_given_back():
    cases = Cases(np.zeros((1, 2)), None, np.arange(1))
    with threadpool_limits(2, "blas"):
        before = most_threads(None)
        assert cases.apply(most_threads) == [1]
        assert most_threads(None) == before
