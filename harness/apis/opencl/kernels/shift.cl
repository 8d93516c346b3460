kernel void shift(read_only image2d_t given, sampler_t clamped, write_only image2d_t out) {
    int x = get_global_id(0);
    write_imageui(out, (int2)(x, 0), read_imageui(given, clamped, (int2)(x + 1, 0)));
}
