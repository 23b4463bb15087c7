"""What a family asks for (a `Procedure`, on some `Terms`) and what it gets back (`Release`)."""

from dprelease.former import forwarding
from dprelease.release.procedure import Output, Procedure, choose
from dprelease.release.result import Release
from dprelease.release.terms import Terms

__all__ = ["Output", "Plan", "Procedure", "Release", "Terms", "choose"]
__getattr__ = forwarding(__name__, Plan=f"{__name__}:Procedure")
