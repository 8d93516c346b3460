"""The one meaning of "regression" and of "lost". Every view asks these functions."""

from enum import StrEnum

from harness.results.cell import FAILURES, OUTCOMES, VERDICTS, Outcome, was_edited
from harness.results.expectations import Expectations, Verdict, judge
from harness.results.rows import Seen, proven_outcome


class Cause(StrEnum):
    """The kind of a regression, which is shown beside it."""

    AFTER_PASS = "after a pass"
    UNSUPPORTED = "turned unsupported"
    ADDED = "added"
    EDITED = "edited"
    WAS_FLAKY = "was flaky"
    NOT_AS_KNOWN = "not the known failure"
    LATER_VERSION = "later version"


def fails(cell: Seen) -> bool:
    """Whether it failed in a way that flakiness does not excuse."""
    return cell.ever_wrong or (cell.outcome in FAILURES and not cell.flaky)


def works(cell: Seen) -> bool:
    """Whether it ran and no attempt failed, with proof of its result or without."""
    ran = cell.outcome in (Outcome.PASS, Outcome.UNVERIFIED)
    return ran and not cell.flaky and not cell.ever_wrong


def unanswered(cell: Seen) -> bool:
    """An error, or an outcome that this release cannot take for an answer."""
    return cell.outcome == Outcome.ERROR or cell.outcome not in OUTCOMES


def edited_between(before: Seen, after: Seen) -> bool:
    # Each API has kernels of its own, so hashes are comparable only within one.
    return before.api == after.api and was_edited(before.case_hash, after.case_hash)


def fails_unexpectedly(cell: Seen, expectations: Expectations) -> bool:
    return fails(cell) and judge(cell, expectations) == Verdict.NEW


def regression(before: Seen | None, after: Seen, expectations: Expectations) -> Cause | None:
    """Returns the kind of regression if `after` is a failure that is new and not expected.

    A cell that worked and turns `unsupported` is one too: its driver may have disappeared.
    """
    if after.outcome == Outcome.UNSUPPORTED and not after.ever_wrong:
        if before is None or after.flaky or fails(before) or expectations.is_gone(before):
            return None
        if works(before) or before.flaky:
            return Cause.UNSUPPORTED
        return None
    if not fails_unexpectedly(after, expectations):
        return None
    if before is None or before.outcome not in VERDICTS or before.outcome == Outcome.UNSUPPORTED:
        return Cause.ADDED
    if edited_between(before, after):
        return Cause.EDITED
    if works(before):
        return Cause.AFTER_PASS
    if not fails(before):
        return Cause.WAS_FLAKY
    if not fails_unexpectedly(before, expectations):
        return Cause.NOT_AS_KNOWN
    return None


def is_lost(before: Seen, after: Seen, expectations: Expectations) -> bool:
    """Whether a verdict gave way to none, or a pass lost its proof."""
    if before.outcome not in VERDICTS or fails(after):
        return False
    outcomes = (proven_outcome(before), proven_outcome(after))
    lost = after.outcome not in VERDICTS or outcomes == (Outcome.PASS, Outcome.UNVERIFIED)
    return lost and not expectations.is_gone(before)
