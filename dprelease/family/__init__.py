"""The contract that every family of releases keeps: one `Request`, and a table of `Method`s.

The Python function, the command, the plan step, the fingerprint of a name, the dry run and
`dprelease methods` all come from those. `dprelease.registry` lists the families.
"""

from dprelease.family.function import release_function
from dprelease.family.methods import Guarantee, Method, method
from dprelease.family.options import METHOD, Between, Flag, Listed, OptionSet, Whole, option
from dprelease.family.request import Request

__all__ = [
    "METHOD",
    "Between",
    "Flag",
    "Guarantee",
    "Listed",
    "Method",
    "OptionSet",
    "Request",
    "Whole",
    "method",
    "option",
    "release_function",
]
