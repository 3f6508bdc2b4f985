/* The app's memory, bound to an input or an output of a method. */
#ifndef PT_RUNTIME_BINDING_H
#define PT_RUNTIME_BINDING_H

#include "runtime/buffer.h"

/* Zeroed, it is none. */
typedef struct pt_binding {
    bool is_set;
    pteron_tensor tensor; /* Its data is where the host finds the bytes, if it can. */
    size_t capacity;
    pteron_buffer *buffer; /* Held, if there is one. */
    pt_buffer *on_device;  /* Its memory, if that is a GPU's. */
} pt_binding;

/* Checks `given`, and only then replaces the binding. NULL unbinds. */
pteron_status pt_binding_set(pt_binding *binding, const pteron_binding *given,
                             const pteron_device *device, const pteron_tensor_info *info,
                             bool is_input, pteron_error *err);

bool pt_bindings_overlap(const pt_binding *a, const pt_binding *b);

#endif
