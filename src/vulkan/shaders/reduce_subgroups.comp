#version 450
#define SUBGROUPS
#include "reduce.glsl"
