#include "vulkan/shaders.h"

/* clang-format off */
static const uint32_t attention_row[] =
#include "attention_row.spirv"
;
static const uint32_t attention_tiles[] =
#include "attention_tiles.spirv"
;
static const uint32_t check[] =
#include "check.spirv"
;
static const uint32_t concat[] =
#include "concat.spirv"
;
static const uint32_t copy[] =
#include "copy.spirv"
;
static const uint32_t depthwise[] =
#include "depthwise.spirv"
;
static const uint32_t exact[] =
#include "exact.spirv"
;
static const uint32_t fft[] =
#include "fft.spirv"
;
static const uint32_t gather[] =
#include "gather.spirv"
;
static const uint32_t iota[] =
#include "iota.spirv"
;
static const uint32_t join[] =
#include "join.spirv"
;
static const uint32_t map[] =
#include "map.spirv"
;
static const uint32_t matvec[] =
#include "matvec.spirv"
;
static const uint32_t nonzero[] =
#include "nonzero.spirv"
;
static const uint32_t norm[] =
#include "norm.spirv"
;
static const uint32_t pad[] =
#include "pad.spirv"
;
static const uint32_t pool[] =
#include "pool.spirv"
;
static const uint32_t qparams[] =
#include "qparams.spirv"
;
static const uint32_t reduce[] =
#include "reduce.spirv"
;
static const uint32_t resize[] =
#include "resize.spirv"
;
static const uint32_t rope[] =
#include "rope.spirv"
;
static const uint32_t scan[] =
#include "scan.spirv"
;
static const uint32_t scatter[] =
#include "scatter.spirv"
;
static const uint32_t softmax[] =
#include "softmax.spirv"
;
static const uint32_t sort[] =
#include "sort.spirv"
;
static const uint32_t tiles[] =
#include "tiles.spirv"
;
/* clang-format on */

const pt_vk_spirv pt_vk_modules[PT_VK_SHADERS] = {
    [PT_VK_ATTENTION_ROW] = {attention_row, sizeof attention_row},
    [PT_VK_ATTENTION_TILES] = {attention_tiles, sizeof attention_tiles},
    [PT_VK_CHECK] = {check, sizeof check},
    [PT_VK_CONCAT] = {concat, sizeof concat},
    [PT_VK_COPY] = {copy, sizeof copy},
    [PT_VK_DEPTHWISE] = {depthwise, sizeof depthwise},
    [PT_VK_EXACT] = {exact, sizeof exact},
    [PT_VK_FFT] = {fft, sizeof fft},
    [PT_VK_GATHER] = {gather, sizeof gather},
    [PT_VK_IOTA] = {iota, sizeof iota},
    [PT_VK_JOIN] = {join, sizeof join},
    [PT_VK_MAP] = {map, sizeof map},
    [PT_VK_MATVEC] = {matvec, sizeof matvec},
    [PT_VK_NONZERO] = {nonzero, sizeof nonzero},
    [PT_VK_NORM] = {norm, sizeof norm},
    [PT_VK_PAD] = {pad, sizeof pad},
    [PT_VK_POOL] = {pool, sizeof pool},
    [PT_VK_QPARAMS] = {qparams, sizeof qparams},
    [PT_VK_REDUCE] = {reduce, sizeof reduce},
    [PT_VK_RESIZE] = {resize, sizeof resize},
    [PT_VK_ROPE] = {rope, sizeof rope},
    [PT_VK_SCAN] = {scan, sizeof scan},
    [PT_VK_SCATTER] = {scatter, sizeof scatter},
    [PT_VK_SOFTMAX] = {softmax, sizeof softmax},
    [PT_VK_SORT] = {sort, sizeof sort},
    [PT_VK_TILES] = {tiles, sizeof tiles},
};
