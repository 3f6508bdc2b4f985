#version 450
#include "attention_row.glsl"
