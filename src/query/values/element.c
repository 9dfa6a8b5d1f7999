#include "element.h"

#include "query/sort/key.h"

void key_put_array(struct buffer *key, const struct array_id *array)
{
    key_put_text(key, array->label);
    key_put_number(key, array->layout);
    key_put_number(key, array->rank);
    key_put_number(key, array->field);
    key_put_number(key, 2 * (uint64_t)array->previous_field + array->is_last_field);
    key_put_text(key, array->site);
}

void key_take_array(struct span *key, struct array_id *array)
{
    array->label = key_take_text(key);
    array->layout = (enum layout)key_take_number(key);
    array->rank = (uint32_t)key_take_number(key);
    array->field = (uint32_t)key_take_number(key);
    uint64_t neighbours = key_take_number(key);
    array->previous_field = (uint32_t)(neighbours / 2);
    array->is_last_field = neighbours % 2;
    array->site = key_take_text(key);
}

bool array_id_equal(const struct array_id *a, const struct array_id *b)
{
    return a->layout == b->layout && a->rank == b->rank && a->field == b->field &&
           a->previous_field == b->previous_field && a->is_last_field == b->is_last_field &&
           span_equal(a->label, b->label) && span_equal(a->site, b->site);
}

void element_pack(struct buffer *to, const struct element *element)
{
    key_put_array(to, &element->array);
    key_put_number(to, element->array_hash);
    key_put_index(to, element->thread, element->has_thread);
    for (uint32_t axis = 0; axis < element->array.rank; axis++)
        key_put_number(to, element->index[axis]);
    key_put_number(to, element->step);
    key_put_number(to, element->microseconds);
    key_put_number(to, element->position);
    key_put_number(to, 2 * element->serial + element->passes);
    key_put_text(to, element->digits);
    span_append(to, element->compared_text);
}

void element_unpack(struct span packed, struct element *element)
{
    key_take_array(&packed, &element->array);
    element->array_hash = key_take_number(&packed);
    element->has_thread = key_take_index(&packed, element->thread);
    memset(element->index, 0, sizeof element->index);
    for (uint32_t axis = 0; axis < element->array.rank; axis++)
        element->index[axis] = (uint32_t)key_take_number(&packed);
    element->step = key_take_number(&packed);
    element->microseconds = key_take_number(&packed);
    element->position = key_take_number(&packed);
    uint64_t line = key_take_number(&packed);
    element->serial = line / 2;
    element->passes = line % 2;
    element->is_inner = false;
    element->digits = key_take_text(&packed);
    element->number = number_parse(element->digits);
    element->compared_text = packed;
}
