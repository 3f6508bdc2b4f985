#version 450
#define SUBGROUPS
#include "softmax.glsl"
