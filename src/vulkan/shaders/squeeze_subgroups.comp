#version 450
#define SUBGROUPS
#include "squeeze.glsl"
