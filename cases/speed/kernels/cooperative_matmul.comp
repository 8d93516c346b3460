#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
// c = a transpose(b), with halves in a and b and sums of the type SUM. A workgroup computes a tile
// of c, and each of its subgroups a part of that, as several accumulators. Two loads run ahead of
// the products: the next stretch of k from the buffers, and the next step from shared memory.
layout(local_size_x_id = 0) in;
// The device's shape.
layout(constant_id = 1) const uint M = 16;
layout(constant_id = 2) const uint N = 16;
layout(constant_id = 3) const uint K = 16;
// Accumulators of a subgroup, and subgroups of a workgroup.
layout(constant_id = 4) const uint SUMS_DOWN = 2;
layout(constant_id = 5) const uint SUMS_ACROSS = 2;
layout(constant_id = 6) const uint PARTS_DOWN = 2;
layout(constant_id = 7) const uint PARTS_ACROSS = 2;
layout(constant_id = 8) const uint SUBGROUP = 32;
// The stretch of k that shared memory holds: an even number of steps of K.
layout(constant_id = 9) const uint DEPTH = 32;

// Memory is handled in words of 16 bytes, which hold eight halves or SUMS_A_WORD sums.
layout(binding = 0) restrict readonly buffer A { uvec4 a[]; };
layout(binding = 1) restrict readonly buffer B { uvec4 b[]; };
layout(binding = 2) restrict buffer C { uvec4 c[]; };
layout(push_constant) uniform Sizes { uint n, k; };

const uint ROWS = PARTS_DOWN * SUMS_DOWN * M, COLUMNS = PARTS_ACROSS * SUMS_ACROSS * N;
const uint WORDS = DEPTH / 8, STEPS = DEPTH / K;
// The spare word puts neighbouring rows into different banks.
const uint PITCH = WORDS + 1;
// The workgroup copies this many rows at once, a word for each invocation.
const uint AT_ONCE = PARTS_DOWN * PARTS_ACROSS * SUBGROUP / WORDS;
const uint A_LOADS = ROWS / AT_ONCE, B_LOADS = COLUMNS / AT_ONCE;

// The rows of a, and then those of b.
shared uvec4 tiles[(ROWS + COLUMNS) * PITCH];
uvec4 next_a[A_LOADS], next_b[B_LOADS];
coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> rows[2][SUMS_DOWN];
coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> columns[2][SUMS_ACROSS];
coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> sums[SUMS_DOWN][SUMS_ACROSS];
// The tile's corner in c, the part's corner in the tile, and the word that this invocation copies.
uvec2 tile, part;
uint row, word;

void fetch(uint start) {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++)
        next_a[i] = a[(tile.y + i * AT_ONCE + row) * (k / 8) + start / 8 + word];
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        next_b[i] = b[(tile.x + i * AT_ONCE + row) * (k / 8) + start / 8 + word];
}

void share() {
    [[unroll]] for (uint i = 0; i < A_LOADS; i++)
        tiles[(i * AT_ONCE + row) * PITCH + word] = next_a[i];
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        tiles[(ROWS + i * AT_ONCE + row) * PITCH + word] = next_b[i];
}

void load_step(uint step) {
    [[unroll]] for (uint i = 0; i < SUMS_DOWN; i++)
        coopMatLoad(rows[step % 2][i], tiles, (part.y + i * M) * PITCH + step * K / 8, PITCH,
                    gl_CooperativeMatrixLayoutRowMajor);
    [[unroll]] for (uint j = 0; j < SUMS_ACROSS; j++)
        coopMatLoad(columns[step % 2][j], tiles, (ROWS + part.x + j * N) * PITCH + step * K / 8,
                    PITCH, gl_CooperativeMatrixLayoutColumnMajor);
}

void main() {
    // Workgroups go down a band of eight tiles first, so those that run together share inputs.
    uint id = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint high = gl_NumWorkGroups.y % 8 == 0 ? 8 : 1, band = high * gl_NumWorkGroups.x;
    tile = uvec2(id % band / high * COLUMNS, (id / band * high + id % high) * ROWS);
    part.x = gl_SubgroupID % PARTS_ACROSS * SUMS_ACROSS * N;
    part.y = gl_SubgroupID / PARTS_ACROSS * SUMS_DOWN * M;
    row = gl_LocalInvocationID.x / WORDS;
    word = gl_LocalInvocationID.x % WORDS;
    // Eight neighbours store two such short rows at once. Rows that are four apart share no bank.
    if (WORDS == 4 && AT_ONCE % 8 == 0)
        row = row / 8 * 8 + row % 2 * 4 + row % 8 / 2;

    [[unroll]] for (uint i = 0; i < SUMS_DOWN; i++)
        [[unroll]] for (uint j = 0; j < SUMS_ACROSS; j++)
            sums[i][j] = coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(0);
    fetch(0);
    share();
    fetch(DEPTH);
    barrier();
    load_step(0);

    for (uint start = 0; start < k; start += DEPTH) {
        [[unroll]] for (uint step = 0; step < STEPS; step++) {
            if (step == STEPS - 1) {
                barrier();
                share();
                barrier();
                // The last turns fetch a stretch again, which is cheaper than a branch.
                fetch(min(start + 2 * DEPTH, k - DEPTH));
            }
            load_step((step + 1) % STEPS);
            [[unroll]] for (uint j = 0; j < SUMS_ACROSS; j++)
                [[unroll]] for (uint i = 0; i < SUMS_DOWN; i++)
                    sums[i][j] = coopMatMulAdd(rows[step % 2][i], columns[step % 2][j], sums[i][j]);
        }
    }

    uint corner = (tile.y + part.y) * n + tile.x + part.x;
    [[unroll]] for (uint i = 0; i < SUMS_DOWN; i++)
        [[unroll]] for (uint j = 0; j < SUMS_ACROSS; j++)
            coopMatStore(sums[i][j], c, (corner + i * M * n + j * N) / SUMS_A_WORD, n / SUMS_A_WORD,
                         gl_CooperativeMatrixLayoutRowMajor);
}
