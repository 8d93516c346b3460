#version 450
// Writes or checks one window of an allocation. backing.py computes the same words.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Window { uint window[]; };
layout(binding = 1) buffer Status { uint status[]; };
layout(push_constant) uniform Push { uint words, seed, checking; };

uint word(uint index) {
    uint x = index + seed;
    x = (x ^ (x >> 15)) * 0x2C1B3C6Du;
    x = (x ^ (x >> 12)) * 0x297A2D39u;
    return x ^ (x >> 15);
}

void main() {
    uint block = gl_WorkGroupID.x, lane = gl_LocalInvocationID.x;
    uint end = min(words, (block + 1) * 4096);
    for (uint i = block * 4096 + lane; i < end; i += 64) {
        if (checking == 0)
            window[i] = word(i);
        else if (window[i] != word(i))
            atomicMax(status[0], i + 1);
    }
    if (checking != 0 && lane == 0)
        status[block + 1] = seed;
}
