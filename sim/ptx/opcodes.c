/* Decodes one instruction. One with a word that is not known here stops the launch that reaches it, so that
 * no modifier is ever ignored in silence. */
#include "sim/ptx/decoder.h"
#include "sim/ptx/handlers.h"

#include <string.h>

#define MOST_WORDS 16

typedef enum form {
    RESULT,     /* a result, and then sources */
    NO_RESULT,  /* sources alone */
    COLLECTIVE, /* as RESULT, but it may block lanes */
    CONTROL,    /* as NO_RESULT, likewise */
    UNREAD,     /* it does nothing here, whatever its words and operands */
    AWAIT,      /* likewise, but the function is known to wait for the previous kernel */
    TRIGGER,    /* likewise, but it is known to let the next kernel start */
    BRANCH,
    JUMP,
    CALL,
} form;

typedef struct opcode {
    const char *name;
    ptx_handler *for_integers; /* and for bits, or no type */
    ptx_handler *for_floats;
    form form;
    uint8_t least_sources;
    uint8_t most_sources;
} opcode;

#define BOTH(handler) handler, handler

/* Of two names that begin alike, the longer comes first. */
static const opcode opcodes[] = {
    {"mov", BOTH(ptx_move), RESULT, 1, 8},
    {"ld", BOTH(ptx_load), RESULT, 1, 2},
    {"st", BOTH(ptx_store), NO_RESULT, 2, 9},
    {"add", ptx_add, ptx_float_add, RESULT, 2, 2},
    {"setp", ptx_compare, ptx_float_compare, RESULT, 2, 3},
    {"bra", NULL, NULL, BRANCH, 0, 0},
    {"and", ptx_and, NULL, RESULT, 2, 2},
    {"cvt.pack", ptx_pack_saturated, NULL, RESULT, 2, 3},
    {"cvt", ptx_convert_integer, ptx_convert_float, RESULT, 1, 2},
    {"mul", ptx_multiply_add, ptx_float_multiply, RESULT, 2, 2},
    {"shl", ptx_shift_left, NULL, RESULT, 2, 2},
    {"shr", ptx_shift_right, NULL, RESULT, 2, 2},
    {"selp", BOTH(ptx_select), RESULT, 3, 3},
    {"sub", ptx_subtract, ptx_float_subtract, RESULT, 2, 2},
    {"mad", ptx_multiply_add, ptx_float_fuse, RESULT, 3, 3},
    {"fma", NULL, ptx_float_fuse, RESULT, 3, 3},
    {"or", ptx_or, NULL, RESULT, 2, 2},
    {"xor", ptx_xor, NULL, RESULT, 2, 2},
    {"not", ptx_not, NULL, RESULT, 1, 1},
    {"cvta", ptx_convert_address, NULL, RESULT, 1, 1},
    {"addc", ptx_add_with_carry, NULL, RESULT, 2, 2},
    {"subc", ptx_subtract_with_borrow, NULL, RESULT, 2, 2},
    {"madc", ptx_multiply_add_with_carry, NULL, RESULT, 3, 3},
    {"mul24", ptx_multiply_add_24, NULL, RESULT, 2, 2},
    {"mad24", ptx_multiply_add_24, NULL, RESULT, 3, 3},
    {"sad", ptx_add_difference, NULL, RESULT, 3, 3},
    {"div", ptx_divide, ptx_float_divide, RESULT, 2, 2},
    {"rem", ptx_remainder, NULL, RESULT, 2, 2},
    {"abs", ptx_absolute, ptx_float_absolute, RESULT, 1, 1},
    {"neg", ptx_negate, ptx_float_negate, RESULT, 1, 1},
    {"min", ptx_least, ptx_float_least, RESULT, 2, 2},
    {"max", ptx_greatest, ptx_float_greatest, RESULT, 2, 2},
    {"dp4a", ptx_dot_4, NULL, RESULT, 3, 3},
    {"dp2a", ptx_dot_2, NULL, RESULT, 3, 3},
    {"set", ptx_compare, ptx_float_compare, RESULT, 2, 3},
    {"slct", BOTH(ptx_select_by_sign), RESULT, 3, 3},
    {"cnot", ptx_logical_not, NULL, RESULT, 1, 1},
    {"lop3", ptx_look_up, NULL, RESULT, 4, 4},
    {"shf", ptx_funnel, NULL, RESULT, 3, 3},
    {"popc", ptx_count_ones, NULL, RESULT, 1, 1},
    {"clz", ptx_count_zeros, NULL, RESULT, 1, 1},
    {"bfind", ptx_find_bit, NULL, RESULT, 1, 1},
    {"fns", ptx_find_nth, NULL, RESULT, 3, 3},
    {"brev", ptx_reverse, NULL, RESULT, 1, 1},
    {"bfe", ptx_extract, NULL, RESULT, 3, 3},
    {"bfi", ptx_insert, NULL, RESULT, 4, 4},
    {"szext", ptx_extend_field, NULL, RESULT, 2, 2},
    {"bmsk", ptx_make_mask, NULL, RESULT, 2, 2},
    {"prmt", ptx_permute, NULL, RESULT, 3, 3},
    {"vabsdiff2", ptx_differ_in_halves, NULL, RESULT, 3, 3},
    {"vabsdiff4", ptx_differ_in_bytes, NULL, RESULT, 3, 3},
    {"vshl", ptx_shift_left_and_add, NULL, RESULT, 2, 3},
    {"vshr", ptx_shift_right_and_add, NULL, RESULT, 2, 3},
    {"copysign", NULL, ptx_copy_sign, RESULT, 2, 2},
    {"rcp", NULL, ptx_reciprocal, RESULT, 1, 1},
    {"sqrt", NULL, ptx_root, RESULT, 1, 1},
    {"rsqrt", NULL, ptx_reciprocal_root, RESULT, 1, 1},
    {"sin", NULL, ptx_sine, RESULT, 1, 1},
    {"cos", NULL, ptx_cosine, RESULT, 1, 1},
    {"lg2", NULL, ptx_logarithm, RESULT, 1, 1},
    {"ex2", NULL, ptx_power, RESULT, 1, 1},
    {"tanh", NULL, ptx_tanh, RESULT, 1, 1},
    {"testp", NULL, ptx_classify, RESULT, 1, 1},
    {"ldu", BOTH(ptx_load), RESULT, 1, 1},
    {"atom", BOTH(ptx_atomic), RESULT, 2, 9},
    {"red", BOTH(ptx_atomic), NO_RESULT, 2, 9},
    {"isspacep", ptx_is_in_space, NULL, RESULT, 1, 1},
    {"mapa", ptx_map_to_block, NULL, RESULT, 2, 2},
    {"getctarank", ptx_rank_of_address, NULL, RESULT, 1, 1},
    {"cp.async.bulk.commit_group", NULL, NULL, UNREAD, 0, 0},
    {"cp.async.bulk.wait_group", NULL, NULL, UNREAD, 0, 0},
    {"cp.async.bulk.prefetch", NULL, NULL, UNREAD, 0, 0},
    {"cp.async.bulk", ptx_copy_bulk, NULL, NO_RESULT, 3, 5},
    {"mbarrier.expect_tx", ptx_mbarrier_expect, NULL, NO_RESULT, 2, 2},
    {"mbarrier.complete_tx", ptx_mbarrier_complete, NULL, NO_RESULT, 2, 2},
    {"cp.async.commit_group", NULL, NULL, UNREAD, 0, 0},
    {"cp.async.wait_group", NULL, NULL, UNREAD, 0, 0},
    {"cp.async.wait_all", NULL, NULL, UNREAD, 0, 0},
    {"cp.async.mbarrier.arrive", ptx_mbarrier_after_copies, NULL, NO_RESULT, 1, 1},
    {"cp.async", ptx_copy_to_shared, NULL, NO_RESULT, 3, 5},
    {"mbarrier.init", ptx_mbarrier_start, NULL, NO_RESULT, 2, 2},
    {"mbarrier.inval", NULL, NULL, UNREAD, 0, 0},
    {"mbarrier.arrive", ptx_mbarrier_arrive, NULL, RESULT, 1, 2},
    {"mbarrier.arrive_drop", ptx_mbarrier_drop, NULL, RESULT, 1, 2},
    {"mbarrier.test_wait", ptx_mbarrier_test, NULL, RESULT, 2, 2},
    {"mbarrier.try_wait", ptx_mbarrier_test, NULL, RESULT, 2, 3},
    {"bar.warp.sync", ptx_join, NULL, CONTROL, 1, 1},
    {"barrier.cluster.arrive", ptx_cluster_arrive, NULL, NO_RESULT, 0, 0},
    {"barrier.cluster.wait", ptx_cluster_wait, NULL, CONTROL, 0, 0},
    {"bar.red", ptx_barrier_wait, NULL, COLLECTIVE, 2, 3},
    {"bar.arrive", ptx_barrier_arrive, NULL, CONTROL, 2, 2},
    {"bar.sync", ptx_barrier_wait, NULL, CONTROL, 1, 2},
    {"barrier.red", ptx_barrier_wait, NULL, COLLECTIVE, 2, 3},
    {"barrier.arrive", ptx_barrier_arrive, NULL, CONTROL, 2, 2},
    {"barrier.sync", ptx_barrier_wait, NULL, CONTROL, 1, 2},
    {"shfl", ptx_shuffle, NULL, COLLECTIVE, 3, 4},
    {"vote", ptx_vote, NULL, COLLECTIVE, 1, 2},
    {"match", ptx_match, NULL, COLLECTIVE, 2, 2},
    {"redux", ptx_reduce, NULL, COLLECTIVE, 2, 2},
    {"elect", ptx_elect, NULL, COLLECTIVE, 1, 1},
    {"activemask", ptx_active_mask, NULL, RESULT, 0, 0},
    {"brx.idx", NULL, NULL, JUMP, 0, 0},
    {"call", NULL, NULL, CALL, 0, 0},
    {"ret", ptx_return, NULL, CONTROL, 0, 0},
    {"exit", ptx_exit, NULL, CONTROL, 0, 0},
    {"trap", ptx_trap, NULL, CONTROL, 0, 0},
    {"brkpt", ptx_trap, NULL, CONTROL, 0, 0},
    {"nanosleep", ptx_sleep, NULL, NO_RESULT, 1, 1},
    {"membar", NULL, NULL, UNREAD, 0, 0},
    {"fence", NULL, NULL, UNREAD, 0, 0},
    {"prefetch", NULL, NULL, UNREAD, 0, 0},
    {"prefetchu", NULL, NULL, UNREAD, 0, 0},
    {"applypriority", NULL, NULL, UNREAD, 0, 0},
    {"createpolicy", NULL, NULL, UNREAD, 0, 0},
    {"discard", NULL, NULL, UNREAD, 0, 0},
    {"pmevent", NULL, NULL, UNREAD, 0, 0},
    {"setmaxnreg", NULL, NULL, UNREAD, 0, 0},
    /* A kernel never starts before the one that it follows has ended. */
    {"griddepcontrol.wait", NULL, NULL, AWAIT, 0, 0},
    {"griddepcontrol.launch_dependents", NULL, NULL, TRIGGER, 0, 0},
};

/* ---- Words ---- */

/* Returns how many words the name takes, or 0 if they do not begin with it. */
static int match(const char *name, const ptx_token *words, int count) {
    for (int i = 0; i < count && strncmp(name, words[i].text, words[i].length) == 0; i++) {
        name += words[i].length;
        if (*name != '.')
            return *name ? 0 : i + 1;
        name++;
    }
    return 0;
}

static int find_word(ptx_token word, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (ptx_token_is(word, names[i]))
            return (int)i;
    return -1;
}

#define FIND_WORD(word, ...)                            \
    find_word(word, (const char *const[]){__VA_ARGS__}, \
              sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *))
#define WORD_NAME(name) #name,

/* Hints for caches, scopes of ordering, and defaults. Every access here is seen at once by all. */
static bool changes_nothing(ptx_token word) {
    return strncmp(word.text, "L1::", 4) == 0 || strncmp(word.text, "L2::", 4) == 0 ||
           FIND_WORD(word, "rn", "aligned", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "weak", "acq_rel",
                     "gpu", "mmio", "bulk_group", "mbarrier::complete_tx::bytes", "full", "noftz", "wrap",
                     "noComplete") >= 0;
}

static bool read_modifier(ptx_token word, ptx_modifiers *is) {
    ptx_space space;
    ptx_type type = ptx_type_named(word);
    int mode = type ? -1 : FIND_WORD(word, PTX_MODES(WORD_NAME)),
        flag = type ? -1 : FIND_WORD(word, PTX_FLAGS(WORD_NAME));
    if (type) {
        is->type = is->type ? is->type : (uint8_t)type;
        is->source_type = (uint8_t)type;
        is->has_signed_type |= ptx_type_is_signed(type);
    } else if (mode >= 0) {
        *(is->mode ? &is->second_mode : &is->mode) = (uint8_t)(mode + 1);
    } else if (flag >= 0) {
        is->flags |= UINT32_C(1) << flag;
    } else if (ptx_space_named(word, &space)) {
        is->space = is->space ? is->space : (uint8_t)space;
        is->source_space = (uint8_t)space;
        is->flags |= ptx_token_is(word, "shared::cluster") ? PTX_FLAG(cluster) : 0;
    } else if (FIND_WORD(word, "v2", "v4", "v8") >= 0) {
        is->vector = (uint8_t)(word.text[1] - '0');
    } else {
        return changes_nothing(word);
    }
    return type != PTX_b128 && is->space != PTX_REGISTER;
}

static const opcode *read_words(ptx_lexer *lexer, ptx_token first, ptx_modifiers *is) {
    ptx_token words[MOST_WORDS];
    words[0] = first;
    int count = 1;
    while (lexer->token.kind == PTX_DIRECTIVE && count < MOST_WORDS) {
        ptx_token word = ptx_lexer_take(lexer);
        if (!ptx_token_is(word, "cta")) /* a scope, or the default kind of barrier */
            words[count++] = word;
    }
    for (const opcode *each = opcodes; each < opcodes + sizeof opcodes / sizeof *opcodes; each++) {
        int taken = each->name[0] == first.text[0] ? match(each->name, words, count) : 0;
        if (taken == 0)
            continue;
        while (each->form != UNREAD && taken < count)
            if (!read_modifier(words[taken++], is))
                return NULL;
        return each;
    }
    return NULL;
}

static ptx_handler *choose_handler(const opcode *known, ptx_modifiers *is) {
    bool is_comparison = known->for_integers == ptx_compare;
    bool is_float = ptx_type_is_float(is->source_type) || (!is_comparison && ptx_type_is_float(is->type));
    if (is_comparison && strcmp(known->name, "setp") == 0)
        is->type = PTX_pred;
    return is_float ? known->for_floats : known->for_integers;
}

/* ---- Operands ---- */

/* Returns false if an operand is no parameter variable, which compilers never make it. */
static bool read_slots(ptx_decoder *decoder, ptx_slots *slots) {
    ptx_lexer *lexer = &decoder->lexer;
    while (!lexer->has_failed && !ptx_lexer_accept(lexer, ')')) {
        uint32_t place;
        const ptx_local_name *known = ptx_decoder_find(decoder, ptx_lexer_take(lexer), &place);
        if (!known || known->space != PTX_PARAMETER || (place & PTX_KERNEL_PARAMETER))
            return false;
        LIST_PUSH(*slots, (ptx_slot){known->name, place, known->bytes});
        ptx_lexer_accept(lexer, ',');
    }
    return true;
}

static bool read_call(ptx_decoder *decoder, ptx_instruction *in) {
    ptx_lexer *lexer = &decoder->lexer;
    ptx_function *function = decoder->function;
    in->value = (int64_t)function->call_sites.count;
    LIST_PUSH(function->call_sites, (ptx_call_site){0});
    ptx_call_site *site = &function->call_sites.items[in->value];
    if (ptx_lexer_accept(lexer, '(') &&
        !(read_slots(decoder, &site->results) && ptx_lexer_accept(lexer, ',')))
        return false;
    uint32_t number;
    function->calls_pointers |= ptx_decoder_find(decoder, lexer->token, &number) != NULL;
    in->sources[in->source_count++] = ptx_decoder_source(decoder, PTX_b64);
    return !(ptx_lexer_accept(lexer, ',') && ptx_lexer_accept(lexer, '(')) ||
           read_slots(decoder, &site->arguments);
}

static void read_jump(ptx_decoder *decoder, ptx_instruction *in) {
    uint32_t table = 0;
    in->sources[in->source_count++] = ptx_decoder_source(decoder, PTX_u32);
    ptx_lexer_expect(&decoder->lexer, ',');
    const ptx_local_name *known = ptx_decoder_find(decoder, ptx_lexer_name(&decoder->lexer), &table);
    if (!known || known->space != PTX_CODE)
        ptx_lexer_fail(&decoder->lexer, "a jump names no table of targets");
    in->value = table;
}

/* Returns false for a form that is not known here. */
static bool read_operands(ptx_decoder *decoder, const opcode *known, ptx_instruction *in) {
    ptx_lexer *lexer = &decoder->lexer;
    bool has_result = known->form == RESULT || known->form == COLLECTIVE;
    in->flow = known->form == COLLECTIVE || known->form == CONTROL ? PTX_RESCHEDULES : PTX_GOES_ON;
    if (has_result)
        ptx_decoder_add_results(decoder, in);
    for (bool goes_on = has_result ? ptx_lexer_accept(lexer, ',') : !ptx_lexer_sees(lexer, ';'); goes_on;
         goes_on = ptx_lexer_accept(lexer, ','))
        ptx_decoder_add_sources(decoder, in);
    if (!ptx_lexer_sees(lexer, ';'))
        return false;
    /* cp.async takes either the source's length, or a predicate that says to ignore it. */
    if (in->run == ptx_copy_to_shared && in->source_count > 3 && in->sources[3] >= 0)
        for (size_t i = 0; i < decoder->names.count; i++) {
            const ptx_local_name *name = &decoder->names.items[i];
            if (name->type == PTX_pred &&
                (uint32_t)in->sources[3] - name->place < (name->range ? name->range : 1))
                in->is.type = PTX_pred;
        }
    return in->source_count >= known->least_sources && in->source_count <= known->most_sources;
}

static bool read_rest(ptx_decoder *decoder, const opcode *known, ptx_instruction *in) {
    switch (known->form) {
    case AWAIT:
    case TRIGGER:
        decoder->function->traits |= known->form == AWAIT ? PTX_AWAITS_PREVIOUS : PTX_TRIGGERS_NEXT;
        in->run = ptx_nothing;
        return true;
    case UNREAD:
        in->run = ptx_nothing;
        return true;
    case BRANCH:
        in->flow = PTX_BRANCHES;
        LIST_PUSH(decoder->references, (ptx_reference){ptx_lexer_name(&decoder->lexer), decoder->scope,
                                                       (uint32_t)decoder->function->code.count, false});
        return true;
    case JUMP:
        in->run = ptx_jump;
        in->flow = PTX_RESCHEDULES;
        read_jump(decoder, in);
        return true;
    case CALL:
        in->run = ptx_call;
        in->flow = PTX_RESCHEDULES;
        return read_call(decoder, in);
    default:
        in->run = choose_handler(known, &in->is);
        if (in->run == ptx_atomic && (in->is.flags & PTX_FLAG(sys)))
            decoder->function->traits |= PTX_SYSTEM_ATOMICS;
        return in->run && read_operands(decoder, known, in);
    }
}

void ptx_decode_instruction(ptx_decoder *decoder, ptx_token first, int32_t guard, bool guard_wants) {
    ptx_instruction in = ptx_decoder_instruction(decoder, ptx_unsupported), unsupported = in;
    decoder->next_temporary = PTX_FIRST_TEMPORARY;
    const opcode *known = read_words(&decoder->lexer, first, &in.is);
    bool has_policy = memmem(first.text, (size_t)(decoder->lexer.token.text - first.text), "cache_hint",
                             strlen("cache_hint"));
    if (!known || !read_rest(decoder, known, &in))
        in = unsupported;
    if (has_policy && in.source_count > 0)
        in.sources[--in.source_count] = PTX_ZERO;
    ptx_lexer_skip_statement(&decoder->lexer);
    in.text = first.text;
    in.guard = guard;
    in.guard_wants = guard_wants;
    LIST_PUSH(decoder->function->code, in);
}
