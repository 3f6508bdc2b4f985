/* Reads and checks the declaration of a tensor. */
#include "base/checked.h"
#include "format/pte/program.h"

static pteron_status read_dim_order(pt_fb_vector order, pt_pte_tensor *out, pteron_error *err)
{
    int rank = out->declared.rank;
    bool is_given = order.count && rank;
    uint32_t seen = 0;
    for (int i = 0; i < rank; i++) {
        uint64_t axis = (size_t)i < order.count ? pt_fb_uint_at(order, (size_t)i) : (uint64_t)i;
        out->dim_order[i] = (uint8_t)axis;
        seen |= axis < (uint64_t)rank ? 1U << axis : 0;
    }
    if (is_given && (order.count != (size_t)rank || seen != (1U << rank) - 1))
        return pt_fail(err, PTERON_BAD_MODEL,
                       "the dim order does not name each of the tensor's %d axes once", rank);
    return PTERON_OK;
}

pteron_status pt_pte_describe(int64_t scalar_type, pt_fb_vector sizes, pt_fb_vector dim_order,
                              pt_pte_tensor *out, pteron_error *err)
{
    *out = (pt_pte_tensor){.declared = {.dtype = pt_aten_dtype(scalar_type), .is_static = true}};
    pt_aten_declared *declared = &out->declared;
    if (!declared->dtype)
        return pt_fail(err, PTERON_UNSUPPORTED,
                       "the tensor has scalar type %" PRId64 ", which Pteron has no dtype for",
                       scalar_type);

    size_t max_rank = PT_MAX_RANK - pt_is_complex(declared->dtype);
    if (sizes.count > max_rank)
        return pt_fail(err, PTERON_UNSUPPORTED, "the tensor has rank %zu, and the limit is %zu",
                       sizes.count, max_rank);
    declared->rank = (int)sizes.count;
    for (size_t i = 0; i < sizes.count; i++)
        declared->shape[i] = pt_fb_int_at(sizes, i);

    size_t size;
    if (!pt_dense_bytes(declared->dtype, declared->rank, declared->shape, &size))
        return pt_fail(err, PTERON_BAD_MODEL, "%s is not a possible tensor",
                       pt_type_text(declared->dtype, declared->rank, declared->shape).text);
    out->size = size;
    return read_dim_order(dim_order, out, err);
}

pteron_status pt_pte_parse_tensor(pt_fb_table table, pt_pte_tensor *out, pteron_error *err)
{
    PT_TRY(pt_pte_describe(pt_fb_u8(table, TENSOR_SCALAR_TYPE), pt_fb_list(table, TENSOR_SIZES, 4),
                           pt_fb_list(table, TENSOR_DIM_ORDER, 1), out, err));
    if (pt_fb_i32(table, TENSOR_STORAGE_OFFSET) || pt_fb_u8(table, TENSOR_LAYOUT))
        return pt_fail(
            err, PTERON_UNSUPPORTED,
            "the tensor is sparse or has a storage offset, and only dense ones are read");

    uint8_t dynamism = pt_fb_u8(table, TENSOR_DYNAMISM);
    out->declared.is_static = dynamism == DYNAMISM_STATIC;
    out->is_unbounded = dynamism == DYNAMISM_UNBOUND;
    out->data_index = pt_fb_u32(table, TENSOR_DATA_INDEX);

    pt_fb_table extra = pt_fb_child(table, TENSOR_EXTRA);
    out->mutable_segment = pt_fb_u64(extra, EXTRA_MUTABLE_SEGMENT);
    out->name = pt_fb_string(extra, EXTRA_NAME);
    PT_TRY(pt_pte_check_name(out->name, err));
    out->is_external = pt_fb_bool(extra, EXTRA_IS_EXTERNAL);

    pt_fb_table allocation = pt_fb_child(table, TENSOR_ALLOCATION);
    out->is_planned = allocation.at != 0;
    out->arena = pt_fb_u32(allocation, ALLOCATION_ARENA);
    out->offset = (uint64_t)pt_fb_u32(allocation, ALLOCATION_HIGH) << 32 |
                  pt_fb_u32(allocation, ALLOCATION_LOW);
    uint64_t end;
    if (!pt_checked_add(out->offset, out->size, &end))
        return pt_fail(err, PTERON_BAD_MODEL,
                       "the tensor's offset, %" PRIu64 ", is beyond any memory", out->offset);
    return PTERON_OK;
}

bool pt_pte_is_row_major(const pt_pte_tensor *tensor)
{
    for (int i = 0; i < tensor->declared.rank; i++)
        if (tensor->dim_order[i] != i)
            return false;
    return true;
}
