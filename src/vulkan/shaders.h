/* The SPIR-V that the build embeds: a module for each .comp file under shaders/. */
#ifndef PT_VULKAN_SHADERS_H
#define PT_VULKAN_SHADERS_H

#include <stddef.h>
#include <stdint.h>

typedef enum pt_vk_shader {
    PT_VK_NO_SHADER,
    PT_VK_ATTENTION_ROW,
    PT_VK_ATTENTION_TILES,
    PT_VK_CHECK,
    PT_VK_CONCAT,
    PT_VK_COPY,
    PT_VK_DEPTHWISE,
    PT_VK_EXACT,
    PT_VK_FFT,
    PT_VK_GATHER,
    PT_VK_IOTA,
    PT_VK_JOIN,
    PT_VK_MAP,
    PT_VK_MATVEC,
    PT_VK_NONZERO,
    PT_VK_NORM,
    PT_VK_PAD,
    PT_VK_POOL,
    PT_VK_QPARAMS,
    PT_VK_REDUCE,
    PT_VK_RESIZE,
    PT_VK_ROPE,
    PT_VK_SCAN,
    PT_VK_SCATTER,
    PT_VK_SOFTMAX,
    PT_VK_SORT,
    PT_VK_TILES,
    PT_VK_SHADERS
} pt_vk_shader;

typedef struct pt_vk_spirv {
    const uint32_t *words;
    size_t size; /* In bytes. */
} pt_vk_spirv;

extern const pt_vk_spirv pt_vk_modules[PT_VK_SHADERS];

#endif
