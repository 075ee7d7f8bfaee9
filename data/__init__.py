"""The data sets that ship with ntc, installed as `ntc_data`."""
