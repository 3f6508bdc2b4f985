/* Chooses the array of an .npz file that is meant for an input or an output. */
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

/* Under its own name, or under the one that numpy.savez gives to an argument in its place. */
static const array_entry *find_named(const archive *a, signature side, size_t index)
{
    phrase place = {""};
    append(&place, "arr_%zu", index);
    const array_entry *found = find_name(a, side.infos[index]->name);
    return found ? found : find_name(a, place.text);
}

/* If some of the names mean something, then another is more likely misspelt than meaningless. */
static bool is_in_order(const archive *a, signature side)
{
    for (size_t i = 0; i < side.count; i++)
        if (find_named(a, side, i))
            return false;
    return a->count == side.count;
}

static const array_entry *choose(const archive *a, signature side, size_t index, bool holds_others)
{
    const array_entry *named = find_named(a, side, index);
    if (named)
        return named;
    if (a->count == 1 && !holds_others)
        return a->arrays;
    if (is_in_order(a, side))
        return &a->arrays[index];
    phrase names = {""};
    for (size_t i = 0; i < a->count; i++)
        append(&names, "%s'%s'", i ? ", " : "", a->arrays[i].name);
    refuse("'%s' has no array for %s '%s': it holds %s, and the %ss are %s", a->source->path,
           side.role, side.infos[index]->name, names.text, side.role, names_in(side).text);
}

input array_from_archive(const file *f, signature side, size_t index, bool holds_others)
{
    archive a = open_npz(f);
    const array_entry *array = choose(&a, side, index, holds_others);
    input in = {read_npz_array(&a, array)};
    append(&in.origin, "%.300s, array '%s'", f->path, array->name);
    close_npz(&a);
    return in;
}
