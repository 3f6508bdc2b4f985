#version 450
#include "squeeze.glsl"
