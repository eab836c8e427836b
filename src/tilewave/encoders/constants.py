"""Derived constants, in decimal arithmetic: libm's `pow`, `log` and `exp` differ between machines."""

import decimal
from contextlib import AbstractContextManager
from decimal import Decimal

TWO_PI = Decimal("6.2831853071795864769252867665590057683943387987502")


def exact_arithmetic() -> AbstractContextManager[decimal.Context]:
    """50 digits, whatever context the calling program has set."""
    context = decimal.Context(
        prec=50, rounding=decimal.ROUND_HALF_EVEN, Emin=-999_999, Emax=999_999, traps=[]
    )
    return decimal.localcontext(context)


def as_written(number: float) -> Decimal:
    """The shortest decimal that gives this float: 0.1 for 0.1."""
    return Decimal(repr(number))
