kernel void affine(global uint *values, uint factor) {
    uint row = get_global_id(2) * get_global_size(1) + get_global_id(1);
    uint index = row * get_global_size(0) + get_global_id(0);
    values[index] = values[index] * factor + index;
}
