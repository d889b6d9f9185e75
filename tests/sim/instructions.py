"""The PTX instructions whose results are checked, their inputs, and the kernels that run them.

In a form, a, b and c are inputs and r is the result, each followed by its bits. p is a predicate that is an input, and
q one that is the result. m is a mask of all lanes.
"""

import itertools
import random
import struct

THREADS = 448
ROUNDINGS = ["rn", "rz", "rm", "rp"]
WHOLE_ROUNDINGS = ["rni", "rzi", "rmi", "rpi"]
FLOAT_TESTS = ["eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan"]
INTEGERS = [f"{sign}{bits}" for sign in "su" for bits in (8, 16, 32, 64)]
# The bits of the exponent and of the fraction.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}


def bits_of(name):
    return 32 if name.endswith("x2") else max(16, int(name.lstrip("bfsu")))


def float_edges(name):
    exponent, fraction = FLOATS[name]
    sign, one, unit = 1 << exponent + fraction, (1 << exponent - 1) - 1 << fraction, 1 << fraction
    infinity = sign - unit
    positive = [0, 1, unit - 1, unit, one - unit, one, one + 1, one + unit // 2, one + unit + unit // 4, infinity - 1]
    large = min(one + 31 * unit, infinity - unit)
    negative = [0, 1, one, one + unit + unit // 4, large, infinity]
    return [*positive, large, infinity, infinity + unit // 2 + 1, infinity + 1, *(sign + each for each in negative)]


def integer_edges(bits):
    top = 1 << bits - 1
    small = [0, 1, 2, 7, 8, 15, 16, 31, 32, 33, 64, 255, 0x5410]
    return [*small, top >> 1 | 0x81, top - 1, top, top + 1, 2 * top - 129, 2 * top - 2, 2 * top - 1]


def inputs_of(kind):
    """Three numbers for each thread: every pair of edges, and then random ones."""
    draws, name = random.Random(kind), kind.removesuffix("x2")
    if name in FLOATS:
        edges, (exponent, fraction) = float_edges(name), FLOATS[name]

        def draw():
            scale = (1 << exponent - 1) - 1 + draws.randint(-14, 14) // draws.choice([1, 4])
            return (draws.getrandbits(1) << exponent | scale) << fraction | draws.getrandbits(fraction)
    else:
        edges = integer_edges(bits_of(kind))

        def draw():
            return draws.getrandbits(bits_of(kind))

    rows = [(a, b, draws.choice(edges)) for a, b in itertools.product(edges, edges)]
    rows += [(draw(), draw(), draw()) for _ in range(THREADS - len(rows))]
    if kind != name:
        rows = [
            [low | high << 16 for low, high in zip(*pair, strict=True)] for pair in zip(rows, rows[::-1], strict=True)
        ]
    return rows


def integer_forms(bits):
    a, b, c, r = (f"{letter}{bits}" for letter in "abcr")
    for kind in (f"s{bits}", f"u{bits}"):
        for name in ("add", "sub", "mul.lo", "mul.hi", "div", "rem", "min", "max"):
            yield f"{name}.{kind} {r}, {a}, {b}"
        for name in ("mad.lo", "mad.hi", "sad"):
            yield f"{name}.{kind} {r}, {a}, {b}, {c}"
        for test in FLOAT_TESTS[:6]:
            yield f"setp.{test}.{kind} q, {a}, {b}"
        yield f"set.lt.xor.u32.{kind} r32, {a}, {b}, p"
        yield f"set.ge.and.f32.{kind} r32, {a}, {b}, !p"
        yield f"shr.{kind} {r}, {a}, b32"
        if bits < 64:
            yield f"mul.wide.{kind} r{2 * bits}, {a}, {b}"
            yield f"mad.wide.{kind} r{2 * bits}, {a}, {b}, c{2 * bits}"
        if bits > 16:
            yield f"bfind.{kind} r32, {a}"
            yield f"bfind.shiftamt.{kind} r32, {a}"
            yield f"and.b32 t, b32, 255; and.b32 u, c32, 255; bfe.{kind} {r}, {a}, t, u"
            yield f"add.cc.{kind} {r}, {a}, {b}; addc.{kind} {r}, {c}, 0"
            yield f"sub.cc.{kind} {r}, {a}, {b}; subc.cc.{kind} {r}, {c}, {a}; subc.{kind} {r}, {r}, 0"
            yield f"mad.lo.cc.{kind} {r}, {a}, {b}, {c}; madc.hi.{kind} {r}, {a}, {b}, 0"
    yield from (f"{name}.s{bits} {r}, {a}" for name in ("abs", "neg"))
    yield from (f"{name}.b{bits} {r}, {a}" for name in ("not", "cnot"))
    yield from (f"{name}.b{bits} {r}, {a}, {b}" for name in ("and", "or", "xor"))
    yield f"shl.b{bits} {r}, {a}, b32"
    yield f"selp.b{bits} {r}, {a}, {b}, p"
    yield f"slct.b{bits}.s32 {r}, {a}, {b}, c32"
    if bits > 16:
        yield from (f"{name}.b{bits} r32, {a}" for name in ("popc", "clz"))
        yield f"brev.b{bits} {r}, {a}"
        yield f"and.b32 t, b32, 255; and.b32 u, c32, 255; bfi.b{bits} {r}, {a}, {c}, t, u"
        yield f"match.any.sync.b{bits} r32, {a}, m"
        yield f"match.all.sync.b{bits} r32, {a}, m"
        yield from (atomic(f"{name}.b{bits}", bits) for name in ("and", "or", "xor", "exch"))
        yield from (atomic(name, bits) for name in (f"add.u{bits}", f"min.s{bits}", f"max.u{bits}"))
    yield atomic(f"cas.b{bits}", bits, f", {c}")


def atomic(name, bits, more=""):
    """Gives what the operation leaves in memory."""
    operation = f"atom.global.{name} r{bits}, [o], b{bits}{more}"
    return f"st.global.b{bits} [o], a{bits}; {operation}; ld.volatile.global.b{bits} r{bits}, [o]"


def word_forms():
    three = "r32, a32, b32, c32"
    for kind, half in itertools.product(("s32", "u32"), ("lo", "hi")):
        yield f"mul24.{half}.{kind} r32, a32, b32"
        yield f"mad24.{half}.{kind} {three}"
    for one, other in itertools.product(("s32", "u32"), repeat=2):
        yield from (f"{name}.{one}.{other} {three}" for name in ("dp4a", "dp2a.lo", "dp2a.hi"))
    yield from (f"{name}.sat.s32 r32, a32, b32" for name in ("add", "sub"))
    yield from (f"{name}.sat.s32 {three}" for name in ("mad.hi", "mad24.hi"))
    yield from (f"{name}.{kind} r32, a32, b32" for name in ("add", "min", "max") for kind in ("s16x2", "u16x2"))
    yield from (f"{name}.relu.{kind} r32, a32, b32" for name in ("min", "max") for kind in ("s32", "s16x2"))
    yield from (f"shf.{way}.{mode}.b32 {three}" for way in "lr" for mode in ("clamp", "wrap"))
    yield from (f"prmt.b32{mode} {three}" for mode in ("", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"))
    yield from (f"lop3.b32 {three}, {table}" for table in (0x96, 0xE8, 0x1B))
    yield from (f"vabsdiff{parts}.u32.u32.u32{adds} {three}" for parts in (2, 4) for adds in ("", ".add"))
    for mode in ("clamp", "wrap"):
        yield from (f"vsh{way}.u32.u32.u32.{mode}.add {three}" for way in "lr")
        yield f"bmsk.{mode}.b32 r32, a32, b32"
        yield from (f"szext.{mode}.{kind} r32, a32, b32" for kind in ("s32", "u32"))
    yield from (f"and.b32 t, b32, 31; fns.b32 r32, a32, t, {offset}" for offset in (0, 1, 3, -1, -2))
    yield from (f"cvt.pack.sat.{kind}.s32 r32, a32, b32" for kind in ("s16", "u16"))
    yield from (f"cvt.pack.sat.{kind}.s32.b32 {three}" for kind in ("s8", "u8"))
    yield from (atomic(f"{name}.u32", 32) for name in ("inc", "dec"))
    for mode, limit in itertools.product(("up", "down", "bfly", "idx"), (0, 0x1F, 0x1800, 0x181F)):
        yield f"shfl.sync.{mode}.b32 r32, c32, b32, {limit}, m"
        yield f"shfl.sync.{mode}.b32 t|q, c32, b32, {limit}, m"
    yield from (f"setp.ne.b32 q, a32, 1; vote.sync.{mode}.pred q, q, m" for mode in ("all", "any", "uni"))
    yield "vote.sync.ballot.b32 r32, !p, m"
    yield from (f"redux.sync.{name} r32, a32, m" for name in ("add.s32", "min.s32", "max.u32", "and.b32", "xor.b32"))


def forms_from_integer(source):
    a = f"a{bits_of(source)}"
    for target in INTEGERS:
        r = f"r{bits_of(target)}"
        yield f"cvt.{target}.{source} {r}, {a}"
        fits = int(target[1:]) >= int(source[1:]) + (target[0] != source[0]) and target[0] + source[0] != "us"
        if not fits:
            yield f"cvt.sat.{target}.{source} {r}, {a}"
    for target, rounding in itertools.product(FLOATS, ROUNDINGS):
        if target != "bf16" or source[1:] != "8":
            yield f"cvt.{rounding}.{target}.{source} r{bits_of(target)}, {a}"


def forms_from_float(source):
    a = f"a{bits_of(source)}"
    for rounding in WHOLE_ROUNDINGS:
        for target in [*INTEGERS, source]:
            if source != "bf16" or target[1:] != "8":
                yield f"cvt.{rounding}.{target}.{source} r{bits_of(target)}, {a}"
    for target in FLOATS.keys() - {source}:
        if bits_of(target) > bits_of(source):
            yield f"cvt.{target}.{source} r{bits_of(target)}, {a}"
        else:
            yield from (f"cvt.{rounding}.{target}.{source} r{bits_of(target)}, {a}" for rounding in ROUNDINGS)


def wide_float_forms(kind):
    a, b, c, r = (f"{letter}{bits_of(kind)}" for letter in "abcr")
    flushes = ["", ".ftz"] if kind == "f32" else [""]
    for flush in flushes:
        for rounding in ROUNDINGS:
            yield from (f"{name}.{rounding}{flush}.{kind} {r}, {a}, {b}" for name in ("add", "sub", "mul", "div"))
            yield from (f"{name}.{rounding}{flush}.{kind} {r}, {a}" for name in ("rcp", "sqrt"))
            yield f"fma.{rounding}{flush}.{kind} {r}, {a}, {b}, {c}"
        yield from (f"{name}{flush}.{kind} {r}, {a}" for name in ("abs", "neg"))
        yield from (f"{name}{flush}.{kind} {r}, {a}, {b}" for name in ("min", "max"))
        yield from (f"setp.{test}{flush}.{kind} q, {a}, {b}" for test in FLOAT_TESTS)
        yield f"rsqrt.approx{flush}.{kind} {r}, {a}"
    for test in ("finite", "infinite", "number", "notanumber", "normal", "subnormal"):
        yield f"testp.{test}.{kind} q, {a}"
    yield f"copysign.{kind} {r}, {a}, {b}"
    yield f"cvt.sat.{kind}.{kind} {r}, {a}"
    yield f"set.gtu.or.u32.{kind} r32, {a}, {b}, p"
    yield atomic(f"add.{kind}", bits_of(kind))
    if kind == "f64":
        yield from (f"{name}.approx.ftz.f64 r64, a64" for name in ("rcp", "rsqrt"))
        return
    for flush in flushes:
        yield from (f"{name}.approx{flush}.f32 r32, a32" for name in ("rcp", "sqrt", "sin", "cos", "lg2", "ex2"))
        yield from (f"div.{mode}{flush}.f32 r32, a32, b32" for mode in ("approx", "full"))
        yield f"slct{flush}.b32.f32 r32, b32, c32, a32"
    yield "tanh.approx.f32 r32, a32"
    yield from (f"{name}.rn.sat.f32 r32, a32, b32" for name in ("add", "mul"))
    yield "fma.rn.sat.f32 r32, a32, b32, c32"
    yield from (f"{name}.{mode}.f32 r32, a32, b32" for name in ("min", "max") for mode in ("NaN", "xorsign.abs"))
    yield from ("cvt.ftz.f64.f32 r64, a32", "cvt.rpi.ftz.s32.f32 r32, a32", "cvt.rna.tf32.f32 r32, a32")
    for half, mode in itertools.product(("f16", "bf16"), ("rn", "rz", "rn.relu", "rn.satfinite")):
        yield f"cvt.{mode}.{half}x2.f32 r32, a32, b32"
    for small, mode in itertools.product(("e4m3x2", "e5m2x2"), ("", ".relu")):
        yield f"cvt.rn.satfinite{mode}.{small}.f32 r16, a32, b32"


def half_forms(kind):
    a, b, c, r = (f"{letter}{bits_of(kind)}" for letter in "abcr")
    is_bfloat = kind.startswith("b")
    for mode in [""] if is_bfloat else ["", ".ftz", ".sat"]:
        yield from (f"{name}.rn{mode}.{kind} {r}, {a}, {b}" for name in ("add", "sub", "mul"))
        yield f"fma.rn{mode}.{kind} {r}, {a}, {b}, {c}"
    yield f"fma.rn.relu.{kind} {r}, {a}, {b}, {c}"
    yield from (f"{name}.{kind} {r}, {a}" for name in ("abs", "neg", "tanh.approx", "ex2.approx" + ".ftz" * is_bfloat))
    yield from (f"{name}{mode}.{kind} {r}, {a}, {b}" for name in ("min", "max") for mode in ("", ".NaN"))
    for test in ("eq", "lt", "geu", "nan"):
        yield f"set.{test}.u32.{kind} r32, {a}, {b}"
        yield f"setp.{test}.{kind} {'n|' * kind.endswith('x2')}q, {a}, {b}"
        if kind != "bf16":
            yield f"set.{test}.{kind}.{kind} {r}, {a}, {b}"
    yield atomic(f"add.noftz.{kind}", bits_of(kind))
    if kind == "f16x2":
        yield from (f"cvt.rn.satfinite.{small}.f16x2 r16, a32" for small in ("e4m3x2", "e5m2x2"))


def all_forms():
    """The forms, by the kind of their inputs."""
    forms = {f"u{bits}": [*integer_forms(bits)] for bits in (16, 32, 64)}
    forms["u32"] += word_forms()
    forms["u16"] += [f"cvt.rn.f16x2.{small} r32, a16" for small in ("e4m3x2", "e5m2x2")]
    for source in INTEGERS:
        forms[f"u{bits_of(source)}"] += forms_from_integer(source)
    forms |= {kind: [*wide_float_forms(kind)] for kind in ("f32", "f64")}
    forms |= {kind: [*half_forms(kind)] for kind in ("f16", "bf16", "f16x2", "bf16x2")}
    for source in FLOATS:
        forms[source] += sorted(forms_from_float(source))
    return forms


def result_of(form):
    return next(
        word
        for word in form.split(";")[-1].replace("|", " ").replace(",", " ").split()
        if word[:2] in ("q", "r1", "r3", "r6")
    )


def kernel_text(forms):
    """Its arguments are the inputs, and a row of 64-bit results for each form."""
    lines = [
        ".version 8.1\n.target sm_90\n.address_size 64\n.entry run(.param .u64 inputs, .param .u64 results) {",
        ".reg .b16 a16, b16, c16, r16; .reg .b32 a32, b32, c32, r32, m, t, u;",
        ".reg .b64 a64, b64, c64, r64, i, o; .reg .pred n, p, q;",
        "ld.param.u64 i, [inputs]; ld.param.u64 o, [results]; mov.u32 t, %tid.x; mov.b32 m, -1;",
        "mad.wide.u32 i, t, 24, i; mad.wide.u32 o, t, 8, o;",
        *(f"ld.global.b{bits} {name}{bits}, [i + {8 * k}];" for k, name in enumerate("abc") for bits in (16, 32, 64)),
        "and.b32 t, c32, 1; setp.ne.b32 p, t, 0;",
    ]
    widen = {"q": "selp.u64 r64, 1, 0, q;", "r16": "cvt.u64.u16 r64, r16;", "r32": "cvt.u64.u32 r64, r32;", "r64": ""}
    lines += [
        f"{form}; {widen[result_of(form)]} st.global.b64 [o], r64; add.u64 o, o, {8 * THREADS};" for form in forms
    ]
    return "\n".join([*lines, "ret;\n}\n"])


def as_float(kind, bits):
    code, shift = {"f16": ("e", 0), "bf16": ("f", 16), "f32": ("f", 0), "f64": ("d", 0)}[kind]
    return struct.unpack(code, (bits << shift).to_bytes(struct.calcsize(code), "little"))[0]
