#version 450
layout(binding = 0) buffer Values { uint values[]; };
layout(push_constant) uniform Scalars { uint factor; };

void main() {
    uvec3 at = gl_WorkGroupID, size = gl_NumWorkGroups;
    uint index = (at.z * size.y + at.y) * size.x + at.x;
    values[index] = values[index] * factor + index;
}
