#version 450
// Each invocation keeps a TILE x TILE block of a matrix product in registers, as fast GEMMs do.
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer A { float a[]; };  // depth x 128 x TILE
layout(binding = 1) readonly buffer B { float b[]; };  // depth x TILE
layout(binding = 2) writeonly buffer C { float c[]; }; // 128 x TILE x TILE
layout(push_constant) uniform Shape { uint depth; };

void main() {
    uint id = gl_LocalInvocationIndex;
    float block[TILE * TILE];
    [[unroll]] for (uint at = 0; at < TILE * TILE; at++)
        block[at] = 0;
    for (uint step = 0; step < depth; step++) {
        [[unroll]] for (uint row = 0; row < TILE; row++) {
            float left = a[(step * 128 + id) * TILE + row];
            [[unroll]] for (uint column = 0; column < TILE; column++)
                block[row * TILE + column] += left * b[step * TILE + column];
        }
    }
    [[unroll]] for (uint at = 0; at < TILE * TILE; at++)
        c[id * TILE * TILE + at] = block[at];
}
