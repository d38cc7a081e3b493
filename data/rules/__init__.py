"""Rules that hold in every training row, and that every sample keeps.

Each file in `groups/` has one `RuleGroup`, and adding a file there adds its rules to everything.
"""
# ruff: noqa: F401 (these are the names for other packages)

from seqwgan.data.rules.group import TOLERANCE
from seqwgan.data.rules.groups.ages import Ages
from seqwgan.data.rules.groups.bounds import Bounds
from seqwgan.data.rules.groups.changes import Changes
from seqwgan.data.rules.groups.copies import Copies
from seqwgan.data.rules.groups.events import Events
from seqwgan.data.rules.groups.flags import Flags
from seqwgan.data.rules.groups.formulas import Formulas
from seqwgan.data.rules.groups.lookups import Lookups
from seqwgan.data.rules.groups.orders import Orders
from seqwgan.data.rules.groups.pairs import Pairs
from seqwgan.data.rules.groups.signals import Signals
from seqwgan.data.rules.kept import kept_by
from seqwgan.data.rules.mending import meant_blanks, mended
from seqwgan.data.rules.process import Process
from seqwgan.data.rules.projection import Projection, with_given
from seqwgan.data.rules.registry import groups_of, ignoring, rules_of, with_rules, without
from seqwgan.data.rules.search import Search
