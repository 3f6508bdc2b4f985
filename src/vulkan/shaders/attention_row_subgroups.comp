#version 450
#define SUBGROUPS
#include "attention_row.glsl"
