#include "base/span.h"

/* Small reads are served from whole pages, so that walking a file's tables takes few calls. */
enum { PAGE = 4096, HEAD = 1024 };

/* Pages, and the larger parts that they overlap, come to twice a file. Parts that overlap each
 * other could come to any amount, so past this many times its length a file is read whole. */
enum { MOST_DELIVERIES = 3 };

typedef struct piece_key {
    const pt_source *source;
    size_t offset, size;
} piece_key;

typedef struct pt_piece {
    piece_key key;
    size_t number; /* Of the pieces that came before it. */
    struct pt_piece *older;
    _Alignas(PT_ALIGNMENT) uint8_t data[];
} pt_piece;

void pt_pieces_free(pt_pieces *pieces)
{
    while (pieces->newest) {
        pt_piece *piece = pieces->newest;
        pieces->newest = piece->older;
        pt_release(&pieces->arena.allocator, piece);
    }
    pt_arena_free(&pieces->arena);
    pt_mutex_destroy(&pieces->mutex);
}

bool pt_span_part(pt_span whole, uint64_t offset, uint64_t size, pt_span *part)
{
    *part = (pt_span){0};
    if (!pt_bytes_part(whole.bytes, offset, size, &part->bytes))
        return false;
    if (whole.source && size)
        *part = (pt_span){{NULL, (size_t)size}, whole.source, whole.offset + (size_t)offset};
    return true;
}

static bool has_key(const void *item, const void *key)
{
    return memcmp(&((const pt_piece *)item)->key, key, sizeof(piece_key)) == 0;
}

static const pt_piece *find(const pt_pieces *pieces, piece_key key, const pt_reading *reading)
{
    pt_piece *piece = pt_table_find(&pieces->table, pt_hash(0, &key, sizeof key), has_key, &key);
    return piece && reading->failure.status && piece->number >= reading->pieces_before ? NULL
                                                                                       : piece;
}

static pteron_status fill(const pteron_reader *reader, pt_piece *piece, pteron_error *err)
{
    pteron_error why = {PTERON_OK, "the reader failed"};
    if (reader->read(reader->context, piece->key.offset, piece->data, piece->key.size, &why))
        return pt_fail(err, PTERON_IO_ERROR, "cannot read %zu bytes at offset %zu of %s: %.*s",
                       piece->key.size, piece->key.offset, reader->name, (int)sizeof why.message,
                       why.message);
    return PTERON_OK;
}

static pteron_status deliver(pt_source *source, piece_key key, pteron_error *err)
{
    pt_pieces *pieces = source->pieces;
    pt_piece *piece = pt_allocate(&pieces->arena.allocator, sizeof *piece + key.size);
    if (!piece)
        return pt_fail_memory(err, key.size);
    *piece = (pt_piece){key, pieces->table.count, pieces->newest};
    pteron_status status = fill(&source->reader, piece, err);
    if (status == PTERON_OK &&
        !pt_table_add(&pieces->table, &pieces->arena, pt_hash(0, &key, sizeof key), piece))
        status = pt_fail_memory(err, sizeof *piece);
    if (status != PTERON_OK) {
        pt_release(&pieces->arena.allocator, piece);
        return status;
    }
    pieces->newest = piece;
    source->delivered += sizeof *piece + key.size;
    return PTERON_OK;
}

static const pt_piece *obtain(pt_source *source, piece_key key, pt_reading *reading)
{
    pt_pieces *pieces = source->pieces;
    piece_key whole = {source, 0, (size_t)source->reader.length};
    const pt_piece *piece = find(pieces, key, reading);
    piece = piece ? piece : find(pieces, whole, reading);
    if (piece || reading->failure.status)
        return piece;
    reading->pieces_before = pieces->table.count;
    bool overlaps = source->delivered / MOST_DELIVERIES > whole.size;
    return deliver(source, overlaps ? whole : key, &reading->failure) ? NULL : pieces->newest;
}

pt_bytes pt_span_read(pt_span span, pt_reading *reading)
{
    pt_source *source = span.source;
    if (!source || !span.bytes.size)
        return span.bytes;
    piece_key key = {source, span.offset, span.bytes.size};
    if (span.offset % PAGE + span.bytes.size <= PAGE) {
        key.offset -= key.offset % PAGE;
        size_t left = (size_t)source->reader.length - key.offset;
        key.size = left < PAGE ? left : PAGE;
    }
    pt_mutex_lock(&source->pieces->mutex);
    const pt_piece *piece = obtain(source, key, reading);
    pt_mutex_unlock(&source->pieces->mutex);
    if (!piece)
        return (pt_bytes){0};
    return (pt_bytes){piece->data + (span.offset - piece->key.offset), span.bytes.size};
}

pt_bytes pt_span_head(pt_span span, pt_reading *reading)
{
    pt_span_part(span, 0, span.bytes.size < HEAD ? span.bytes.size : HEAD, &span);
    return pt_span_read(span, reading);
}
