#version 450
#define SUBGROUPS
#include "matvec.glsl"
