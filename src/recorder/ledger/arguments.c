#include "arguments.h"

#include <stdlib.h>

struct shared_list {
    size_t holders;
    size_t size;
    uint64_t words[];
};

struct argument_set {
    size_t holders;
    size_t count;
    struct shared_list *at[]; /* NULL where unknown. */
};

static void list_release(struct shared_list *list)
{
    if (list && !--list->holders)
        free(list);
}

static void replace(struct argument_set *set, size_t index, struct facts arguments)
{
    list_release(set->at[index]);
    struct shared_list *list = arguments.size ? malloc(sizeof *list + arguments.size) : NULL;
    if (list) {
        *list = (struct shared_list){1, arguments.size};
        memcpy(list->words, arguments.bytes, arguments.size);
    }
    set->at[index] = list;
}

/* A set that shares the lists of `model`, which may be NULL. */
static struct argument_set *new_set(size_t count, const struct argument_set *model)
{
    struct argument_set *set = calloc(1, sizeof *set + count * sizeof(struct shared_list *));
    if (!set)
        return NULL;
    *set = (struct argument_set){1, count};
    for (size_t i = 0; model && i < count && i < model->count; i++)
        if ((set->at[i] = model->at[i]))
            set->at[i]->holders++;
    return set;
}

struct argument_set *argument_set_of_one(struct facts arguments)
{
    struct argument_set *set = new_set(1, NULL);
    if (set)
        replace(set, 0, arguments);
    return set;
}

struct argument_set *argument_set_update(struct argument_set *set, size_t count,
                                         struct span updates)
{
    if (!set || set->holders > 1 || set->count != count) {
        struct argument_set *own = new_set(count, set);
        argument_set_release(set);
        set = own;
    }
    for (struct node_update update; set && span_read(updates, 0, &update, sizeof update);) {
        updates = span_from(updates, sizeof update);
        if (update.index >= count || update.size > updates.size)
            break;
        replace(set, update.index, (struct facts){updates.data, update.size});
        if (!(updates = span_from(updates, update.size)).size)
            return set;
    }
    argument_set_release(set);
    return NULL;
}

struct argument_set *argument_set_hold(struct argument_set *set)
{
    if (set)
        set->holders++;
    return set;
}

void argument_set_release(struct argument_set *set)
{
    if (!set || --set->holders)
        return;
    for (size_t i = 0; i < set->count; i++)
        list_release(set->at[i]);
    free(set);
}

struct facts argument_set_at(const struct argument_set *set, size_t index)
{
    const struct shared_list *list = index < set->count ? set->at[index] : NULL;
    return list ? (struct facts){list->words, list->size} : (struct facts){0};
}

void layouts_add(struct layouts *layouts, const struct event_parameters *event, struct span tail)
{
    if (table_get(&layouts->by_id, event->id))
        return;
    struct layout *layout = table_ensure(&layouts->by_id, event->id, sizeof *layout + tail.size);
    if (layout) {
        *layout = (struct layout){event->cubin, tail.size / sizeof *layout->parameters};
        memcpy(layout->parameters, tail.data, tail.size);
    }
}

void layouts_add_cubin(struct layouts *layouts, const struct event_cubin *event,
                       const char *triton_cache)
{
    size_t size = strlen(triton_cache) + 1;
    free(table_remove(&layouts->cubins, event->hash));
    struct bare_cubin *cubin = table_ensure(&layouts->cubins, event->hash, sizeof *cubin + size);
    if (cubin) {
        cubin->event = *event;
        memcpy(cubin->triton_cache, triton_cache, size);
    }
}

const struct layout *layouts_find(const struct layouts *layouts, const struct fact *arguments)
{
    struct argument_block head;
    if (!arguments || arguments->size < sizeof head)
        return NULL;
    memcpy(&head, arguments->value, sizeof head);
    const struct layout *layout = table_get(&layouts->by_id, head.layout);
    size_t used = 0;
    for (size_t i = 0; layout && i < layout->count; i++)
        used += whole_words(argument_bytes_kept(layout->parameters[i].size, used));
    return sizeof head + used == arguments->size ? layout : NULL;
}
