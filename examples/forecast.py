"""Forecast the yearly sunspots five years ahead, and print the model as a formula."""

import ntc

run = ntc.search_grammar("sigma-pi", "sunspots", lags=9, horizon=5, evaluations=2000)
print(run.model.source("formula"))
print("Test RMSE by year ahead:")
for name, errors in run.summary["steps"].items():
    print(f"  {name:12}", *(f"{error:6.1f}" for error in errors))
print(ntc.predict_data(run, "sunspots").table.tail(5).to_string(index=False))
