"""Trains trees of scalars on one compiled interpreter."""

from ntc.train.trees.raw_trainer import RawTreeTrainer
from ntc.train.trees.trainer import TreeTrainer

__all__ = ["RawTreeTrainer", "TreeTrainer"]
