"""What arithmetic and conversions must give, worked out in whole numbers and fractions.

It leaves to a GPU's own results what it has no answer for: infinite or NaN inputs, the sign of an exact zero, and every
form that is not listed here.
"""

import functools
import math
import operator
import re
from fractions import Fraction

from instructions import FLOATS, as_float, bits_of

TO_WHOLE = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
ROOT_BITS = 1200


def root(value):
    """Close enough to round as the true root does: a root that is not exact gets half a unit more."""
    scaled = value * 4**ROOT_BITS
    whole = math.isqrt(math.floor(scaled))
    return Fraction(2 * whole + (whole * whole != scaled), 2 ** (ROOT_BITS + 1))


SHARED = {"add": operator.add, "sub": operator.sub, "min": min, "max": max, "neg": operator.neg, "abs": abs}
FLOAT_OPERATIONS = SHARED | {
    "mul": operator.mul,
    "fma": lambda a, b, c: a * b + c,
    "div": lambda a, b: a / b if b else None,
    "rcp": lambda a: 1 / a if a else None,
    "sqrt": lambda a: root(a) if a > 0 else None,
}
INTEGER_OPERATIONS = SHARED | {
    "mul": operator.mul,
    "div": lambda a, b: math.trunc(Fraction(a, b)) if b else None,
    "rem": lambda a, b: a - b * math.trunc(Fraction(a, b)) if b else None,
    "sad": lambda a, b, c: abs(a - b) + c,
}


@functools.cache
def value_of(kind, bits):
    if kind in FLOATS:
        number = as_float(kind, bits % 2 ** bits_of(kind))
        return Fraction(number) if math.isfinite(number) else None
    width = int(kind[1:])
    return bits % 2**width - (2**width if kind[0] == "s" and bits >> width - 1 & 1 else 0)


def float_bits(kind, value, rounding):
    exponent, fraction = FLOATS[kind]
    least, infinity = 2 - 2 ** (exponent - 1), (2**exponent - 1) << fraction
    value = Fraction(value)
    power = value.numerator.bit_length() - value.denominator.bit_length()
    power = max(power - (abs(value) < Fraction(2) ** power), least)
    bits = abs(TO_WHOLE[rounding](value / Fraction(2) ** (power - fraction))) + (power - least << fraction)
    rounds_outwards = rounding in ("rn", "rm" if value < 0 else "rp")
    return (value < 0) << exponent + fraction | min(bits, infinity - (not rounds_outwards))


def convert(value, target, source, modifiers):
    rounding = next((word for word in modifiers if word != "sat"), "rn")
    value = TO_WHOLE[rounding[:2]](value) if rounding.endswith("i") else value
    if target in FLOATS:
        return float_bits(target, value, rounding[:2]) if value and "sat" not in modifiers else None
    width = int(target[1:])
    if "sat" in modifiers or source in FLOATS:
        least = -(2 ** (width - 1)) if target[0] == "s" else 0
        value = min(max(value, least), least + 2**width - 1)
    return value_of(target, value) % 2 ** bits_of(target)


@functools.cache
def parse(form):
    known = re.fullmatch(
        r"(\w+)((?:\.(?:r[nzmp]i?|sat|lo|hi|wide))*)((?:\.(?:[su]\d+|b?f\d\d))+) r\d+((?:, [abc]\d+)+)", form
    )
    return known and (known[1], known[2].split(".")[1:], known[3].split(".")[1:], known[4].count(","))


def expected_result(form, *given):
    """The bits of the result, or None."""
    if not parse(form):
        return None
    name, modifiers, kinds, count = parse(form)
    values = [value_of(kinds[-1], bits) for bits in given[:count]]
    if None in values:
        return None
    if name == "cvt":
        return convert(values[0], *kinds, modifiers)
    operations = FLOAT_OPERATIONS if kinds[0] in FLOATS else INTEGER_OPERATIONS
    result = operations[name](*values) if name in operations and "sat" not in modifiers else None
    if result is None or kinds[0] in FLOATS:
        return float_bits(kinds[0], result, (modifiers or ["rn"])[0]) if result else None
    width = bits_of(kinds[0])
    return (result >> width if "hi" in modifiers else result) % 2 ** (width * (1 + ("wide" in modifiers)))
