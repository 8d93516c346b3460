#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 7) const uint SPECIAL = 0;
layout(push_constant) uniform Scalars { layout(offset = 16) uint pushed; };
layout(set = 0, binding = 0) buffer Results { uint results[]; };
layout(set = 0, binding = 3) uniform Fixed { uint fixed_value; };
layout(set = 0, binding = 4) uniform Moved { uint moved_value; };
layout(set = 2, binding = 0) uniform usamplerBuffer texels;
layout(set = 2, binding = 1, r32ui) uniform writeonly uimageBuffer stores;
layout(set = 2, binding = 2) readonly buffer Element { uint values[]; } elements[2];

void main() {
    uint index = gl_LocalInvocationID.x;
    imageStore(stores, int(index), uvec4(70 + index));
    if (index > 0) return;
    results[0] = fixed_value;
    results[1] = moved_value;
    results[2] = texelFetch(texels, 3).x;
    results[3] = elements[0].values[0];
    results[4] = elements[1].values[0];
    results[5] = results.length();
    results[6] = SPECIAL;
    results[7] = pushed;
}
