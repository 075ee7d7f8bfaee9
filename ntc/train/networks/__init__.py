"""Trains any graph on its emitted torch source, by gradient descent or in closed form."""

from ntc.train.networks.trainer import NetworkTrainer

__all__ = ["NetworkTrainer"]
