#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
// c = a transpose(b), with halves in a and b and sums of the type SUM. A workgroup computes a tile
// of c, and each of its subgroups a part of that, as several accumulators. While they multiply
// what is in shared memory, the next stretch of k is on its way into registers.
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
// The stretch of k, and how many of them shared memory holds: 1 or 2.
layout(constant_id = 9) const uint DEPTH = 32;
layout(constant_id = 10) const uint STAGES = 1;

// Loads are 16 bytes wide, so eight halves make a word.
layout(binding = 0) restrict readonly buffer A { uvec4 a[]; };
layout(binding = 1) restrict readonly buffer B { uvec4 b[]; };
layout(binding = 2) restrict buffer C { SUM c[]; };
layout(push_constant) uniform Sizes { uint n, k; };

const uint ROWS = PARTS_DOWN * SUMS_DOWN * M, COLUMNS = PARTS_ACROSS * SUMS_ACROSS * N;
const uint WORDS = DEPTH / 8;
// The spare word puts neighbouring rows into different banks.
const uint PITCH = WORDS + 1;
const uint STAGE = (ROWS + COLUMNS) * PITCH;
// The workgroup copies this many rows at once, a word for each invocation.
const uint AT_ONCE = PARTS_DOWN * PARTS_ACROSS * SUBGROUP / WORDS;
const uint A_LOADS = ROWS / AT_ONCE, B_LOADS = COLUMNS / AT_ONCE;

// Each stage has the rows of a, and then those of b.
shared uvec4 tiles[STAGES * STAGE];
uvec4 next_a[A_LOADS], next_b[B_LOADS];
coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> sums[SUMS_DOWN][SUMS_ACROSS];

void fetch(uint start) {
    uint row = gl_LocalInvocationID.x / WORDS, word = gl_LocalInvocationID.x % WORDS + start / 8;
    [[unroll]] for (uint i = 0; i < A_LOADS; i++)
        next_a[i] = a[(gl_WorkGroupID.y * ROWS + i * AT_ONCE + row) * (k / 8) + word];
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        next_b[i] = b[(gl_WorkGroupID.x * COLUMNS + i * AT_ONCE + row) * (k / 8) + word];
}

void share(uint stage) {
    uint at = stage + gl_LocalInvocationID.x / WORDS * PITCH + gl_LocalInvocationID.x % WORDS;
    [[unroll]] for (uint i = 0; i < A_LOADS; i++)
        tiles[at + i * AT_ONCE * PITCH] = next_a[i];
    [[unroll]] for (uint i = 0; i < B_LOADS; i++)
        tiles[at + (ROWS + i * AT_ONCE) * PITCH] = next_b[i];
}

void multiply(uint stage, uint top, uint left) {
    [[unroll]] for (uint word = 0; word < WORDS; word += K / 8) {
        coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> rows[SUMS_DOWN];
        [[unroll]] for (uint i = 0; i < SUMS_DOWN; i++)
            coopMatLoad(rows[i], tiles, stage + (top + i * M) * PITCH + word, PITCH,
                        gl_CooperativeMatrixLayoutRowMajor);
        [[unroll]] for (uint j = 0; j < SUMS_ACROSS; j++) {
            coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> columns;
            coopMatLoad(columns, tiles, stage + (ROWS + left + j * N) * PITCH + word, PITCH,
                        gl_CooperativeMatrixLayoutColumnMajor);
            [[unroll]] for (uint i = 0; i < SUMS_DOWN; i++)
                sums[i][j] = coopMatMulAdd(rows[i], columns, sums[i][j]);
        }
    }
}

void main() {
    uint top = gl_SubgroupID / PARTS_ACROSS * SUMS_DOWN * M;
    uint left = gl_SubgroupID % PARTS_ACROSS * SUMS_ACROSS * N;
    [[unroll]] for (uint i = 0; i < SUMS_DOWN; i++)
        [[unroll]] for (uint j = 0; j < SUMS_ACROSS; j++)
            sums[i][j] = coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(0);

    fetch(0);
    uint stage = 0;
    for (uint start = 0; start < k; start += DEPTH) {
        share(stage);
        barrier();
        // The last turn fetches what it already has, which is cheaper than a branch.
        fetch(min(start + DEPTH, k - DEPTH));
        multiply(stage, top, left);
        if (STAGES == 1)
            barrier();
        else
            stage = STAGE - stage;
    }

    uint corner = (gl_WorkGroupID.y * ROWS + top) * n + gl_WorkGroupID.x * COLUMNS + left;
    [[unroll]] for (uint i = 0; i < SUMS_DOWN; i++)
        [[unroll]] for (uint j = 0; j < SUMS_ACROSS; j++)
            coopMatStore(sums[i][j], c, corner + i * M * n + j * N, n,
                         gl_CooperativeMatrixLayoutRowMajor);
}
