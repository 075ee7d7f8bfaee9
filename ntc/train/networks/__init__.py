"""Trains any graph by gradient descent on its emitted torch source."""

from ntc.train.networks.trainer import NetworkTrainer

__all__ = ["NetworkTrainer"]
