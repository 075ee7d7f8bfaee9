"""The files of a run folder: their layouts, and safe reading and writing."""
