"""Filters on single rows that cannot fail. One object gives both the filter and its region."""

from dprelease.predicate.parse import from_expression, impossible_rules, parse_predicate, parse_rule
from dprelease.predicate.predicate import Predicate

__all__ = ["Predicate", "from_expression", "impossible_rules", "parse_predicate", "parse_rule"]
