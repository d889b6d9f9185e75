/* A decoded instruction. Each operand is a row, which holds a value for each lane of a warp. Whoever reads a
 * row ignores the bits above its own type. */
#ifndef SIM_PTX_INSTRUCTION_H
#define SIM_PTX_INSTRUCTION_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PTX_LANES = 32,
    PTX_MOST_OPERANDS = 9,
};

typedef uint64_t ptx_row[PTX_LANES];

/* X(name, bits) */
/* clang-format off */
#define PTX_TYPES(X) \
    X(b8, 8) X(b16, 16) X(b32, 32) X(b64, 64) X(u8, 8) X(u16, 16) X(u32, 32) X(u64, 64) X(s8, 8) \
    X(s16, 16) X(s32, 32) X(s64, 64) X(pred, 1) X(u16x2, 32) X(s16x2, 32) X(f32, 32) X(f64, 64) \
    X(f16, 16) X(bf16, 16) X(f16x2, 32) X(bf16x2, 32) X(tf32, 32) X(e4m3x2, 16) X(e5m2x2, 16) \
    X(b128, 128)
/* clang-format on */

#define PTX_TYPE_CONSTANT(name, bits) PTX_##name,
typedef enum ptx_type {
    PTX_NO_TYPE,
    PTX_TYPES(PTX_TYPE_CONSTANT) PTX_TYPE_COUNT
} ptx_type;

static inline unsigned ptx_type_bits(ptx_type type) {
#define PTX_TYPE_BITS(name, bits) bits,
    static const uint8_t bits[] = {32, PTX_TYPES(PTX_TYPE_BITS)};
    return bits[type];
}

static inline bool ptx_type_is_signed(ptx_type type) {
    return (type >= PTX_s8 && type <= PTX_s64) || type == PTX_s16x2;
}

static inline bool ptx_type_is_float(ptx_type type) {
    return type >= PTX_f32 && type <= PTX_e5m2x2;
}

/* The low `bits` of a value, extended with its sign or with zeros. */
static inline uint64_t ptx_extend(uint64_t value, unsigned bits, bool is_signed) {
    unsigned unused = (64 - bits) & 63;
    return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

typedef enum ptx_space {
    PTX_GENERIC,
    PTX_GLOBAL,
    PTX_CONSTANT,
    PTX_SHARED,
    PTX_LOCAL,
    PTX_PARAMETER,
    PTX_REGISTER,
    PTX_CODE,
} ptx_space;

/* The modifiers that change a result. An instruction has at most one of the first list, but for setp's
 * second. */
/* clang-format off */
#define PTX_MODES(X) \
    X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(lo) X(ls) X(hi) X(hs) X(equ) X(neu) X(ltu) X(leu) X(gtu) \
    X(geu) X(num) X(nan) X(wide) X(and) X(or) X(xor) X(add) X(min) X(max) X(inc) X(dec) X(exch) X(cas) \
    X(up) X(down) X(bfly) X(idx) X(all) X(any) X(uni) X(ballot) X(popc) X(l) X(r) X(f4e) X(b4e) X(rc8) \
    X(ecl) X(ecr) X(rc16) X(finite) X(infinite) X(number) X(notanumber) X(normal) X(subnormal)
#define PTX_FLAGS(X) \
    X(rz) X(rm) X(rp) X(rna) X(rni) X(rzi) X(rmi) X(rpi) X(ftz) X(sat) X(relu) X(satfinite) X(approx) \
    X(cc) X(NaN) X(xorsign) X(abs) X(clamp) X(shiftamt) X(to) X(sync) X(parity) X(expect_tx) X(noinc) \
    X(volatile) X(relaxed) X(acquire) X(release) X(cluster) X(sys)
/* clang-format on */

#define PTX_MODE_CONSTANT(name) PTX_MODE_##name,
typedef enum ptx_mode {
    PTX_NO_MODE,
    PTX_MODES(PTX_MODE_CONSTANT)
} ptx_mode;

#define PTX_FLAG_CONSTANT(name) PTX_FLAG_##name,
enum {
    PTX_FLAGS(PTX_FLAG_CONSTANT)
};
#define PTX_FLAG(name) (UINT32_C(1) << PTX_FLAG_##name)

typedef struct ptx_modifiers {
    uint32_t flags;
    uint8_t type;         /* the first that is named */
    uint8_t source_type;  /* the last */
    bool has_signed_type; /* among all that are named */
    uint8_t mode;
    uint8_t second_mode;
    uint8_t space;        /* the first that is named */
    uint8_t source_space; /* the last */
    uint8_t vector;       /* 1, 2, 4 or 8 */
} ptx_modifiers;

/* What an instruction does to the lanes' places in the code. */
typedef enum ptx_flow {
    PTX_GOES_ON,
    PTX_BRANCHES,   /* to `value` */
    PTX_RESCHEDULES /* its handler may move lanes, or block them */
} ptx_flow;

/* The registers that every function has. */
enum {
    PTX_SINK,
    PTX_CARRY,
    PTX_FIRST_TEMPORARY, /* for the addresses and special registers among an instruction's operands */
    PTX_FIRST_REGISTER = PTX_FIRST_TEMPORARY + PTX_MOST_OPERANDS + 1,
};

/* An operand is a register's number, or the complement of a constant's. The constant 0 comes first. */
#define PTX_ZERO (~0)

typedef struct ptx_place {
    uint32_t file;
    uint32_t line; /* 0 if unknown */
} ptx_place;

typedef struct ptx_warp ptx_warp;
typedef struct ptx_instruction ptx_instruction;
typedef void ptx_handler(ptx_warp *warp, const ptx_instruction *in, uint32_t lanes);

struct ptx_instruction {
    ptx_handler *run;
    ptx_modifiers is;
    uint8_t flow;
    uint8_t result_count;
    uint8_t source_count;
    uint8_t used_results; /* a bit for each that some instruction reads */
    bool guard_wants;
    int32_t guard; /* PTX_ZERO, wanting false, if it has none */
    int32_t results[PTX_MOST_OPERANDS];
    int32_t sources[PTX_MOST_OPERANDS]; /* the rest are PTX_ZERO */
    int64_t value;                      /* an address's offset, a target, a symbol, or the like */
    int64_t second_value;
    const char *text; /* where it is in the PTX */
    ptx_place place;
    ptx_place inlined_at; /* the outermost */
};

#endif
