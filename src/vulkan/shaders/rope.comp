#version 450
/* RoPE, with a thread for each element. */
#include "common.glsl"
#include "dense.glsl"
#include "rope.glsl"
