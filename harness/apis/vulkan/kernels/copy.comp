#version 450
layout(binding = 0) readonly buffer Given { uint given[]; };
layout(binding = 1) writeonly buffer Copy { uint copy[]; };

void main() { copy[gl_WorkGroupID.x] = given[gl_WorkGroupID.x]; }
