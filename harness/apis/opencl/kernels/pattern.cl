// Writes or checks one window of an allocation. backing.py computes the same words.
uint word(uint index, uint seed) {
    uint x = index + seed;
    x = (x ^ (x >> 15)) * 0x2C1B3C6Du;
    x = (x ^ (x >> 12)) * 0x297A2D39u;
    return x ^ (x >> 15);
}

kernel void pattern(global uint *memory, global uint *status,
                    uint first_block, uint words, uint seed, uint checking) {
    uint block = get_global_id(0) / 64, lane = get_global_id(0) % 64;
    global uint *window = memory + (size_t)first_block * 4096;
    uint end = min(words, (block + 1) * 4096);
    for (uint i = block * 4096 + lane; i < end; i += 64) {
        if (!checking)
            window[i] = word(i, seed);
        else if (window[i] != word(i, seed))
            atomic_max(status, i + 1);
    }
    if (checking && lane == 0)
        status[block + 1] = seed;
}
