#version 450
#include "excite.glsl"
