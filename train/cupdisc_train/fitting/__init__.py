"""Fitting what follows the networks: the interval, the risk score and the eye."""
