#version 450
#define SUBGROUPS
#include "excite.glsl"
