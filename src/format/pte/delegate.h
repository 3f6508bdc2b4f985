/* Between a .pte program and the importers of its delegates' payloads. */
#ifndef PT_FORMAT_PTE_DELEGATE_H
#define PT_FORMAT_PTE_DELEGATE_H

#include "format/aten/aten.h"
#include "format/format.h"
#include "format/wire/flatbuffer.h"

typedef struct pt_delegate_arg {
    pt_aten_declared declared;
    uint8_t dim_order[PT_MAX_RANK]; /* Of a tensor in the program's memory, outermost first. */
    bool is_unset; /* A tensor that is no constant, and that nothing has read or written yet. */

    /* The program's own. */
    uint32_t slot;
} pt_delegate_arg;

/* The arguments are inputs and then outputs, and only the payload knows which are which. */
typedef struct pt_delegate_call {
    pt_graph *g;
    const pt_model_file *file;
    pt_bytes payload; /* Part of the file. */
    const pt_delegate_arg *args;
    size_t arg_count;
    const char *place;   /* Of the call, to begin an origin with. */
    const char *id;      /* Unique in the model, to begin the names of the payload's state with. */
    pt_missing *missing; /* Takes each operator that the importer lacks, before it builds any. */

    /* The program's own. */
    struct pt_pte_method *method;
} pt_delegate_call;

/* An index past the arguments fails the graph. A tensor that is written is converted to its
 * declared dtype, and given its declared rank by adding or dropping leading 1s. */
pt_aten_value pt_delegate_read(pt_delegate_call *call, size_t index);
void pt_delegate_write(pt_delegate_call *call, size_t index, pt_aten_value value);

/* The bytes under a key, in the program or a .ptd file. Fails the graph if there are none. */
pt_bytes pt_delegate_named_data(pt_delegate_call *call, pt_bytes key);

/* Counts the nodes and values that an importer is about to visit, since many calls can share one
 * payload. False, with the graph failed, if the method has asked for too much. */
bool pt_delegate_spend(pt_delegate_call *call, size_t work);

/* A copy of text from a payload, as an operator's argument. */
pt_aten_value pt_delegate_string(pt_delegate_call *call, pt_bytes text);

/* A list for the importer to fill, which counts as work. It is empty on failure. */
pt_aten_value pt_delegate_list(pt_delegate_call *call, size_t count);

/* Finds the flatbuffer and the data after it, by the header that XNNPACK and Vulkan share. A
 * payload without that `magic` is a bare flatbuffer. False, with the graph failed, if it is cut
 * short. */
bool pt_delegate_split(pt_delegate_call *call, const char *magic, pt_bytes *flatbuffer,
                       pt_bytes *data);

/* Damage reads as zeros, so if there was any, it replaces whatever else was found wrong. */
void pt_delegate_check_damage(pt_delegate_call *call, const pt_fb *fb);

/* Between a tensor's logical axes and their order in memory. Axes past `rank` stay where they are.
 */
pt_value *pt_to_dim_order(pt_graph *g, pt_value *x, const uint8_t *dim_order, int rank);
pt_value *pt_from_dim_order(pt_graph *g, pt_value *x, const uint8_t *dim_order, int rank);

/* If `call->missing` is not empty once the payload's own have been added, an importer returns
 * without building anything. */
void pt_import_xnnpack(pt_delegate_call *call);
void pt_import_vulkan(pt_delegate_call *call);
void pt_import_mps(pt_delegate_call *call);
void pt_import_coreml(pt_delegate_call *call);

#endif
