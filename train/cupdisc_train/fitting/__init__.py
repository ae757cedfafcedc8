"""Fitting what follows the networks: the gate, the interval, the risk score and the eye."""
