"""AutoETS and AutoTheta for `competitions.py`, which runs this in statsforecast's environment.

It reads {"season", "horizon", "series": {name: values}} on standard input, and prints for each
peer its CPU seconds, and for each series its forecast and 90% interval.
"""

import json
import sys
import time

import numpy as np
from statsforecast.models import AutoETS, AutoTheta


def main() -> None:
    job, results = json.load(sys.stdin), {}
    for peer in (AutoETS, AutoTheta):
        began, forecasts = time.process_time(), {}
        for name, values in job["series"].items():
            found = peer(job["season"]).forecast(np.array(values), job["horizon"], level=[90])
            forecasts[name] = [
                np.asarray(found[key]).tolist() for key in ("mean", "lo-90", "hi-90")
            ]
        results[peer.__name__] = {"seconds": time.process_time() - began, "forecasts": forecasts}
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
