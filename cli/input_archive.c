/* Chooses the array of an .npz file that is meant for an input. */
#include "input.h"
#include "npz.h"

#include <string.h>

static const array_entry *find_name(const archive *a, const char *name)
{
    for (size_t i = 0; i < a->count; i++)
        if (strcmp(a->arrays[i].name, name) == 0)
            return &a->arrays[i];
    return NULL;
}

/* Under the input's name, or under the one that numpy.savez gives to an argument in its place. */
static const array_entry *find_named(const archive *a, const pteron_method_info *method,
                                     size_t index)
{
    phrase place = {""};
    append(&place, "arr_%zu", index);
    const array_entry *found = find_name(a, method->inputs[index]->name);
    return found ? found : find_name(a, place.text);
}

/* If some of the names mean something, then another is more likely misspelt than meaningless. */
static bool is_in_order(const archive *a, const pteron_method_info *method)
{
    for (size_t i = 0; i < method->input_count; i++)
        if (find_named(a, method, i))
            return false;
    return a->count == method->input_count;
}

static const array_entry *choose(const archive *a, const pteron_method_info *method, size_t index,
                                 bool holds_others)
{
    const array_entry *named = find_named(a, method, index);
    if (named)
        return named;
    if (a->count == 1 && !holds_others)
        return a->arrays;
    if (is_in_order(a, method))
        return &a->arrays[index];
    phrase names = {""};
    for (size_t i = 0; i < a->count; i++)
        append(&names, "%s'%s'", i ? ", " : "", a->arrays[i].name);
    refuse("'%s' has no array for input '%s': it holds %s, and method '%s' takes %s",
           a->source->path, method->inputs[index]->name, names.text, method->name,
           input_names(method).text);
}

input input_from_archive(const file *f, const pteron_method_info *method, size_t index,
                         bool holds_others)
{
    archive a = open_npz(f);
    const array_entry *array = choose(&a, method, index, holds_others);
    input in = {read_npz_array(&a, array)};
    append(&in.origin, "%.300s, array '%s'", f->path, array->name);
    close_npz(&a);
    return in;
}
