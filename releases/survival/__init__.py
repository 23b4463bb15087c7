"""Kaplan–Meier curves, with bands that cover sampling and noise."""

from dprelease.releases.survival.methods import METHODS
from dprelease.releases.survival.request import survival
from dprelease.releases.survival.result import Survival

__all__ = ["METHODS", "Survival", "survival"]
