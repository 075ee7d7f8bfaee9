"""The grammars that ship with ntc, installed as `ntc_grammars`."""
