"""The durable record of every data set, charge and result. It stores and verifies, and no more."""

from dprelease.former import forwarding

__all__ = ["Ledger"]
__getattr__ = forwarding(__name__, Ledger="dprelease.curator")
