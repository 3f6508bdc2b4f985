#version 450
#include "matvec.glsl"
