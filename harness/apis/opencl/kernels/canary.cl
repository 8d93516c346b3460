kernel void canary(global uint *x) { x[get_global_id(0)] += 1; }
