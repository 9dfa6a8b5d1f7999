#include "leads.h"

#include "base/words.h"
#include "symbols/signature.h"

/* How a pointer can explain a fault, from the weakest to the strongest. */
enum fit { FIT_NONE, FIT_OVERRUN, FIT_WRAP, FIT_STRAY, FIT_INSIDE, FIT_FREED, FITS };

/* How far from a null pointer, a pointer to no allocation, or an allocation's end a fault may lie
 * and still point to it. */
enum { NULL_REACH = 64 << 10, STRAY_REACH = 64 << 20, OVERRUN_REACH = 2 << 20 };

/* An overrun passes unnoticed through the allocations that follow, so any pointer this far below
 * the address keeps another from being blamed for one. */
#define RIVAL_REACH (UINT64_C(64) << 30)

/* The bytes in which the fault lies. `size` is 0 if they are unknown. */
struct fault_range {
    uint64_t start, size;
    bool is_exact;
};

static bool touches(struct fault_range fault, uint64_t start, uint64_t size)
{
    return fault.start - start < size || (size && start - fault.start < fault.size);
}

/* A signed index that overflows lands 2^32 elements below its aim, in the same allocation. A
 * negative one that is taken for unsigned lands that far above. */
static bool wraps_with(struct fault_range fault, const struct pointer *pointer, uint64_t element)
{
    uint64_t period = element << 32;
    uint64_t below = pointer->address - fault.start, above = fault.start - pointer->address;
    struct fault_range aim = fault;
    if (below && below < period / 2 + fault.size) {
        aim.start += period;
        return touches(aim, pointer->base, pointer->size);
    }
    aim.start -= period;
    return above >= period / 2 && above < period &&
           (touches(aim, pointer->base, pointer->size) || period - above <= NULL_REACH);
}

/* The element size for which the fault fits a wrapped index, or 0. Any type may be indexed in
 * bytes. */
static unsigned wrapped_size(struct fault_range fault, const struct argument *argument,
                             const struct pointer *pointer)
{
    enum { LARGEST_ELEMENT = 16 };
    size_t declared = pointer == &argument->pointer ? type_element_size(argument->type) : 0;
    if (!pointer->size || touches(fault, pointer->base, pointer->size))
        return 0;
    for (unsigned size = 1; size <= LARGEST_ELEMENT; size *= 2)
        if ((!declared || size == 1 || size == declared) && wraps_with(fault, pointer, size))
            return size;
    return 0;
}

static bool is_near_stray(struct fault_range fault, uint64_t address)
{
    return touches(fault, address, address < NULL_REACH ? NULL_REACH : STRAY_REACH);
}

static bool is_unused_scratch(const struct argument *argument)
{
    return !argument->pointer.address && span_is(argument->type, TRITON_SCRATCH_TYPE);
}

static enum fit fit_of(struct fault_range fault, const struct argument *argument,
                       const struct pointer *pointer)
{
    /* With no address to match, a word in a struct may as well be stale padding. */
    if (!fault.size)
        return pointer == &argument->pointer && pointer_is_freed(pointer) ? FIT_FREED : FIT_NONE;
    if (!pointer->size)
        return is_near_stray(fault, pointer->address) ? FIT_STRAY : FIT_NONE;
    /* A page fault is never in memory that was live when the launch ran. */
    if (touches(fault, pointer->base, pointer->size))
        return pointer_may_be_freed(pointer) ? FIT_FREED : fault.is_exact ? FIT_INSIDE : FIT_NONE;
    if (wrapped_size(fault, argument, pointer))
        return FIT_WRAP;
    return touches(fault, pointer->base + pointer->size, pointer->size + OVERRUN_REACH)
               ? FIT_OVERRUN
               : FIT_NONE;
}

/* The pointer of one launch that best explains the fault. */
struct lead {
    const struct suspect *suspect;
    const struct argument_list *list;
    const struct argument *argument;
    const struct pointer *pointer;
    enum fit fit;
    unsigned rivalry;  /* A bit for each fit that the launch has, or cannot be cleared of. */
    uint64_t distance; /* From the fault to the nearest of all the launch's pointers. */
};

/* One allocation can hold many tensors, each of which starts at its pointer. So a pointer below the
 * address is nearer than any above it, and an unrelated null pointer is the farthest. */
static uint64_t remoteness(struct fault_range fault, const struct pointer *pointer)
{
    const uint64_t penalty = UINT64_C(1) << 62;
    if (!pointer->address)
        return UINT64_MAX;
    if (pointer->address - fault.start < fault.size)
        return 0;
    if (pointer->address < fault.start)
        return fault.start - pointer->address;
    bool is_inside = touches(fault, pointer->base, pointer->size);
    return pointer->address - fault.start + (is_inside ? penalty : 0);
}

static void weigh_pointer(struct lead *lead, struct fault_range fault,
                          const struct argument *argument, const struct pointer *pointer)
{
    enum fit fit = fit_of(fault, argument, pointer);
    lead->rivalry |= 1U << fit;
    uint64_t distance = magnitude((int64_t)(fault.start - pointer->address));
    if (distance < lead->distance)
        lead->distance = distance;
    if (!fault.size && pointer_may_be_freed(pointer))
        lead->rivalry |= 1U << FIT_FREED;
    if (fault.start - pointer->address < RIVAL_REACH)
        lead->rivalry |= 1U << FIT_OVERRUN;
    if (lead->pointer &&
        (fit < lead->fit ||
         (fit == lead->fit && remoteness(fault, pointer) >= remoteness(fault, lead->pointer))))
        return;
    lead->argument = argument;
    lead->pointer = pointer;
    lead->fit = fit;
}

static struct lead weigh(struct fault_range fault, const struct suspect *suspect,
                         const struct argument_list *list)
{
    struct lead lead = {suspect, .list = list, .distance = UINT64_MAX};
    uint64_t moved = log_parse_number(work_field(suspect->work, KEY_BYTES));
    QUEUE_EACH (argument, &list->items) {
        if (is_unused_scratch(argument))
            continue;
        if (argument->pointer.memory.size)
            weigh_pointer(&lead, fault, argument, &argument->pointer);
        QUEUE_EACH (inner, &argument->inner)
            weigh_pointer(&lead, fault, argument, &inner->pointer);
        /* A word of unknown type may be a null or wild pointer too. */
        uint64_t word;
        for (size_t i = 0; !argument->pointer.size && argument_word(argument, i, &word); i++)
            if (is_near_stray(fault, word))
                lead.rivalry |= 1U << FIT_STRAY;
        if (moved && fault.size && touches(fault, argument->pointer.address, moved))
            lead.rivalry = ~0U;
    }
    return lead;
}

/* The launches that rival each other for one fit. */
struct rivals {
    struct lead first;
    size_t count;
    bool has_lead;            /* Some launch has this fit as its best. */
    bool has_other_than_null; /* Some launch's best pointer is not null. */
    bool differ_in_kernel, differ_in_stream, differ_in_arguments, differ_in_pointer;
};

static void add_rival(struct rivals *rivals, const struct lead *lead)
{
    if (!rivals->count++)
        rivals->first = *lead;
    const struct lead *first = &rivals->first;
    rivals->has_other_than_null |= !lead->pointer || lead->pointer->address;
    rivals->differ_in_kernel |= !span_equal(lead->list->id.kernel, first->list->id.kernel) ||
                                work_is_transfer(lead->suspect->work);
    rivals->differ_in_stream |= lead->suspect->stream != first->suspect->stream;
    rivals->differ_in_arguments |= lead->list->hash != first->list->hash;
    rivals->differ_in_pointer |= !lead->pointer || !first->pointer ||
                                 lead->argument->index != first->argument->index ||
                                 lead->pointer->address != first->pointer->address;
}

struct survey {
    struct rivals of_fit[FITS]; /* Those of FIT_NONE are all the launches. */
    bool has_unlisted;          /* A suspect or a node that can be the culprit has no list. */
    bool has_opaque;
    bool hides_work;   /* A replay does more than its listed nodes. */
    uint64_t distance; /* The least of the launches'. */
};

static bool can_be(const struct log_id *culprit, const struct log_id *id)
{
    return (!culprit->kernel.size || span_equal(culprit->kernel, id->kernel)) &&
           (!culprit->number || culprit->number == id->number);
}

static void survey_suspect(struct survey *survey, const struct lead_question *question,
                           struct fault_range fault, const struct suspect *suspect)
{
    bool is_replay = suspect->work->kind == WORK_REPLAY;
    uint64_t listed = 0;
    for (const struct argument_list *list = suspect_arguments(suspect); list;
         list = is_replay ? list->next : NULL, listed++) {
        survey->has_opaque |= list->is_opaque;
        survey->hides_work |= is_replay && list->is_opaque && !question->id.kernel.size;
        if (is_replay && !can_be(&question->id, &list->id))
            continue;
        survey->has_opaque |= list->missing > 0;
        struct lead lead = weigh(fault, suspect, list);
        survey->of_fit[lead.fit].has_lead = true;
        if (lead.distance < survey->distance)
            survey->distance = lead.distance;
        for (enum fit fit = FIT_NONE; fit < FITS; fit++)
            if (fit == FIT_NONE || lead.rivalry >> fit & 1)
                add_rival(&survey->of_fit[fit], &lead);
    }
    survey->has_unlisted |=
        !listed || (is_replay && listed != log_parse_number(work_field(suspect->work, KEY_NODES)));
}

static const char *describe_stray(struct fault_range fault, const struct rivals *rivals)
{
    if (fault.start >= NULL_REACH)
        return "given a pointer near the address, to no known allocation";
    return rivals->has_other_than_null ? "given a pointer close to null" : "given a null pointer";
}

static const char *describe_fit(enum fit fit, struct fault_range fault, const struct rivals *rivals)
{
    if (fit == FIT_FREED)
        return fault.size ? "given the freed allocation that holds the address"
                          : "given freed memory";
    if (fit == FIT_INSIDE)
        return "given the allocation that holds the address";
    if (fit == FIT_STRAY)
        return describe_stray(fault, rivals);
    return fit == FIT_WRAP ? "given a pointer from which a wrapped 32-bit index reaches the address"
                           : "given an allocation whose overrun can reach the address";
}

static void use_pointer(struct leads *leads, struct fault_range fault, const struct lead *lead)
{
    if (!fault.size || !lead->pointer ||
        (!lead->fit && (!lead->pointer->address || lead->distance >= RIVAL_REACH)))
        return;
    leads->argument = lead->argument;
    leads->pointer = lead->pointer;
    leads->offset = (int64_t)(fault.start - lead->pointer->address);
    leads->wrapped_size = wrapped_size(fault, lead->argument, lead->pointer);
}

/* Of launches in one stream that were given the same freed memory in the same way, the first would
 * have faulted first. Any other fault may depend on data, and so leaves only the kernel. */
static void name_likely(struct query *query, struct leads *leads, struct fault_range fault,
                        const struct rivals *rivals, enum fit fit)
{
    const struct lead *first = &rivals->first;
    if (rivals->differ_in_kernel || span_is(first->list->id.kernel, "?"))
        return;
    bool is_first = fit == FIT_FREED && pointer_is_freed(first->pointer) &&
                    !rivals->differ_in_stream && !rivals->differ_in_arguments;
    const char *what = describe_fit(fit, fault, rivals);
    struct words count = words_number(rivals->count);
    leads->likely = first->list->id;
    if (rivals->count == 1) {
        leads->reason = query_format(query, "the only suspect %s", what);
    } else if (is_first) {
        leads->reason = query_format(query, "the first of %s launches %s", count.text, what);
    } else {
        leads->reason =
            query_format(query, "the only kernel %s, in up to %s launches", what, count.text);
        leads->likely.number = 0;
    }
    if (leads->likely.number || !rivals->differ_in_arguments) {
        leads->arguments = first->list;
        leads->are_shared = !leads->likely.number;
    }
    if (leads->arguments || !rivals->differ_in_pointer)
        use_pointer(leads, fault, first);
}

/* The `memory` note has the state at the time of the error, and a pointer that at its launch. */
static void use_memory(struct leads *leads, const struct lead_question *question,
                       struct fault_range fault)
{
    const struct log_entry *note = question->memory ? &question->memory->entry : NULL;
    if (!note || !fault.size || pointer_of(note).address != fault.start)
        return;
    leads->memory = pointer_of(note);
    leads->freed_microseconds = log_field_number(note, KEY_AGE);
    const struct pointer *own = leads->pointer;
    if (!own || !touches(fault, own->base, own->size))
        return;
    if (own->base != leads->memory.base || !pointer_may_be_freed(own) ||
        !pointer_may_be_freed(&leads->memory))
        leads->freed_microseconds = 0;
    if (pointer_may_be_freed(own) || fault.is_exact) {
        leads->memory = *own;
        leads->memory.address = fault.start;
    }
}

void leads_find(struct query *query, struct leads *leads, const struct lead_question *question)
{
    const struct fault_address *address = &question->address;
    struct fault_range fault = {0};
    if (address->is_pointer)
        fault = (struct fault_range){address->value, address->is_exact ? 1 : FAULT_PAGE_SIZE,
                                     address->is_exact};
    struct survey survey = {.distance = UINT64_MAX};
    for (size_t i = 0; i < question->suspects->count; i++)
        survey_suspect(&survey, question, fault, &question->suspects->items[i]);

    enum fit best = FITS - 1;
    while (best && !survey.of_fit[best].has_lead)
        best--;
    bool has_evidence = fault.size || (!address->is_known && question->is_illegal_address);
    bool knows_all = question->may_guess && !survey.has_unlisted && !survey.has_opaque;
    if (best && has_evidence && knows_all)
        name_likely(query, leads, fault, &survey.of_fit[best], best);

    const struct rivals *all = &survey.of_fit[FIT_NONE];
    bool is_the_culprit = all->count == 1 && question->id.number;
    if (!best && fault.size && (knows_all || (is_the_culprit && !survey.has_opaque)) &&
        !survey.of_fit[FIT_STRAY].count && survey.distance >= RIVAL_REACH &&
        survey.distance != UINT64_MAX)
        leads->far_from_all = survey.distance;
    bool are_alike = all->count && question->may_guess && !survey.has_unlisted &&
                     !survey.hides_work && !all->differ_in_kernel && !all->differ_in_arguments;
    if (!leads->reason.size && (is_the_culprit || are_alike)) {
        leads->arguments = all->first.list;
        leads->are_shared = all->count > 1;
        use_pointer(leads, fault, &all->first);
    }
    use_memory(leads, question, fault);
}

static void compare_pointers(struct shared_memory *nearest, const struct argument *argument,
                             const struct pointer *own, const struct pointer *other)
{
    if (!own->size || own->base != other->base || own->size != other->size)
        return;
    uint64_t distance = magnitude((int64_t)(other->address - own->address));
    if (!nearest->argument || distance < magnitude(nearest->offset))
        *nearest = (struct shared_memory){argument, (int64_t)(other->address - own->address)};
}

static void compare_with_list(struct shared_memory *nearest, const struct argument_list *list,
                              const struct pointer *other)
{
    QUEUE_EACH (argument, &list->items) {
        compare_pointers(nearest, argument, &argument->pointer, other);
        QUEUE_EACH (inner, &argument->inner)
            compare_pointers(nearest, argument, &inner->pointer, other);
    }
}

struct shared_memory leads_shared_memory(const struct leads *leads, const struct suspect *earlier)
{
    struct shared_memory nearest = {0};
    const struct argument_list *list = suspect_arguments(earlier);
    if (!leads->arguments || !list)
        return nearest;
    QUEUE_EACH (argument, &list->items) {
        compare_with_list(&nearest, leads->arguments, &argument->pointer);
        QUEUE_EACH (inner, &argument->inner)
            compare_with_list(&nearest, leads->arguments, &inner->pointer);
    }
    return nearest;
}
