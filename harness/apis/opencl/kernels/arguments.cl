__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void arguments(global uint *out, global uint *absent, local uint *shared, uchar small,
                      uint4 vector) {
    shared[get_local_id(0)] = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = absent ? 0 : shared[3 - get_local_id(0)] + small + vector.w + BIAS;
}

kernel void other(global uint *out) { out[0] = 0; }
