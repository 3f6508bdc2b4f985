#version 450
#define SUBGROUPS
#include "norm.glsl"
