#include "npy.h"

#include "tensor.h"

#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { VERSION_AT = 6, LENGTH_AT = 8, HEADER_ALIGNMENT = 64 };

/* NumPy has no bfloat16. It saves that of ml_dtypes as two opaque bytes. */
static const char *const TYPE_CODES[] = {
    [PTERON_BOOL] = "b1",    [PTERON_INT8] = "i1",      [PTERON_UINT8] = "u1",
    [PTERON_INT16] = "i2",   [PTERON_UINT16] = "u2",    [PTERON_INT32] = "i4",
    [PTERON_UINT32] = "u4",  [PTERON_INT64] = "i8",     [PTERON_UINT64] = "u8",
    [PTERON_FLOAT16] = "f2", [PTERON_BFLOAT16] = "V2",  [PTERON_FLOAT32] = "f4",
    [PTERON_FLOAT64] = "f8", [PTERON_COMPLEX64] = "c8", [PTERON_COMPLEX128] = "c16",
};

static const char NATIVE_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

bool is_npy(const file *f)
{
    return file_has(f, 0, MAGIC);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* The header is a Python dict. Returns where the value of one of its keys starts. */
static const char *find_value(const file *f, const char *header, const char *key)
{
    const char *found = strstr(header, key);
    const char *colon = found ? strchr(found, ':') : NULL;
    if (!colon)
        refuse("'%s' is damaged: its header has no %s", f->path, key);
    return skip_spaces(colon + 1);
}

static pteron_dtype parse_dtype(const file *f, const char *value, bool *is_swapped)
{
    if (*value != '\'' && *value != '"')
        refuse("'%s' holds records, want an array of numbers", f->path);
    const char *code = value + 1 + strspn(value + 1, "<>|=");
    size_t length = strcspn(code, "'\"");
    *is_swapped = (value[1] == '<' || value[1] == '>') && value[1] != NATIVE_ORDER;
    for (size_t dtype = PTERON_BOOL; dtype < COUNT(TYPE_CODES); dtype++)
        if (strlen(TYPE_CODES[dtype]) == length && !memcmp(code, TYPE_CODES[dtype], length))
            return (pteron_dtype)dtype;
    refuse("'%s' holds elements of type '%.*s', want numbers of up to 64 bits or booleans", f->path,
           (int)(length < 16 ? length : 16), code);
}

static void parse_shape(const file *f, const char *value, pteron_tensor *t)
{
    if (*value != '(')
        refuse("'%s' is damaged: its shape is not a tuple", f->path);
    for (value = skip_spaces(value + 1); *value != ')'; value += strspn(value, "L, \t")) {
        if (*value < '0' || *value > '9')
            refuse("'%s' is damaged: its shape is not a tuple of counts", f->path);
        if (t->rank == PTERON_MAX_RANK)
            refuse("'%s' has more than %d axes", f->path, PTERON_MAX_RANK);
        char *end;
        t->shape[t->rank++] = strtoll(value, &end, 10);
        value = end;
    }
}

static size_t element_bytes(const pteron_tensor *t)
{
    return (size_t)pteron_dtype_bits(t->dtype) / 8;
}

static void copy_from_column_major(pteron_tensor *t, const uint8_t *source)
{
    size_t width = element_bytes(t), count = element_count(t);
    for (size_t to = 0; to < count; to++) {
        size_t from = 0, rest = to;
        for (int axis = t->rank - 1; axis >= 0; axis--) {
            size_t extent = (size_t)t->shape[axis];
            from = from * extent + rest % extent;
            rest /= extent;
        }
        memcpy((uint8_t *)t->data + to * width, source + from * width, width);
    }
}

static void swap_bytes(pteron_tensor *t)
{
    size_t width = element_bytes(t) / numbers_per_element(t->dtype), count = number_count(t);
    for (uint8_t *number = t->data; count--; number += width)
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            uint8_t byte = number[low];
            number[low] = number[high];
            number[high] = byte;
        }
}

/* Returns the header as a string for release(), and where the elements start. */
static char *read_header(const file *f, size_t *data_at)
{
    uint32_t version = file_number(f, VERSION_AT, 1, false);
    int width = version == 1 ? 2 : 4;
    size_t start = LENGTH_AT + (size_t)width, length = file_number(f, LENGTH_AT, width, false);
    if (f->size > VERSION_AT && (version < 1 || version > 3))
        refuse("'%s' is a .npy file of version %" PRIu32 ", want 1, 2 or 3", f->path, version);
    if (f->size < start || length > f->size - start)
        refuse("'%s' is cut short: it ends inside its header", f->path);
    *data_at = start + length;
    return memcpy(allocate(length + 1, 1), f->bytes + start, length);
}

pteron_tensor read_npy(const file *f)
{
    size_t data_at;
    bool is_swapped;
    char *header = read_header(f, &data_at);
    pteron_tensor type = {.dtype = parse_dtype(f, find_value(f, header, "descr"), &is_swapped)};
    parse_shape(f, find_value(f, header, "shape"), &type);
    bool is_column_major = *find_value(f, header, "fortran_order") == 'T';
    release(header);

    size_t bytes = pteron_tensor_bytes(&type);
    if (bytes > f->size - data_at)
        refuse("'%s' is cut short: %zu bytes cannot hold %s", f->path, f->size - data_at,
               tensor_type(&type).text);
    pteron_tensor t = new_tensor(type.dtype, type.rank, type.shape);
    if (is_column_major)
        copy_from_column_major(&t, f->bytes + data_at);
    else
        memcpy(t.data, f->bytes + data_at, bytes);
    if (is_swapped)
        swap_bytes(&t);
    return t;
}

static phrase header_of(const pteron_tensor *t)
{
    phrase header = {""};
    append(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (", NATIVE_ORDER,
           TYPE_CODES[t->dtype]);
    for (int i = 0; i < t->rank; i++)
        append(&header, "%" PRId64 ",", t->shape[i]);
    append(&header, ")}");
    while ((LENGTH_AT + 2 + strlen(header.text) + 1) % HEADER_ALIGNMENT)
        append(&header, " ");
    append(&header, "\n");
    return header;
}

void write_npy(const char *path, const pteron_tensor *t)
{
    if ((size_t)t->dtype >= COUNT(TYPE_CODES))
        refuse("cannot write '%s': NumPy has no %s", path, pteron_dtype_name(t->dtype));
    FILE *stream = create_file(path);
    phrase header = header_of(t);
    int length = (int)strlen(header.text);
    fprintf(stream, MAGIC "%c%c%c%c%s", 1, 0, length & 0xff, length >> 8, header.text);
    if (element_count(t))
        fwrite(t->data, 1, pteron_tensor_bytes(t), stream);
    finish_file(stream, path);
}
