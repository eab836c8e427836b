"""What may be seen of a folder whose two parts are being replaced by two others."""

from support.jobs import cli
from support.operations import TWO_PARTS, ids_in, names_in

OLD, NEW = range(TWO_PARTS), range(TWO_PARTS, 2 * TWO_PARTS)


def state_of(folder):
    """Fails if a plain reader gets old and new rows, or a row twice, or if `_SUCCESS` marks half a folder."""
    ids, is_verified = ids_in(folder), cli("verify", folder).exit_code == 0
    assert len(set(ids)) == len(ids)
    assert all(number in OLD for number in ids) or all(number in NEW for number in ids)
    assert is_verified == ("_SUCCESS" in names_in(folder))
    if not is_verified:
        return "unmarked"
    assert ids in (list(OLD), list(NEW))
    return "old" if ids[0] in OLD else "new"
