#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
// One subgroup computes result = a b + c, with the types A, B and C. The push constant
// chooses whether the result is stored by rows or by columns.
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint M = 16;
layout(constant_id = 2) const uint N = 16;
layout(constant_id = 3) const uint K = 16;
layout(binding = 0) readonly buffer InA { A a[]; };
layout(binding = 1) readonly buffer InB { B b[]; };
layout(binding = 2) readonly buffer InC { C c[]; };
layout(binding = 3) buffer Out { C result[]; };
layout(push_constant) uniform Layout { uint by_columns; };

void main() {
    coopmat<A, gl_ScopeSubgroup, M, K, gl_MatrixUseA> left;
    coopmat<B, gl_ScopeSubgroup, K, N, gl_MatrixUseB> right;
    coopmat<C, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> sum;
    coopMatLoad(left, a, 0, K, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(right, b, 0, N, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(sum, c, 0, N, gl_CooperativeMatrixLayoutRowMajor);
#if SATURATING
    sum = coopMatMulAdd(left, right, sum, gl_MatrixOperandsSaturatingAccumulation);
#else
    sum = coopMatMulAdd(left, right, sum);
#endif
    if (by_columns != 0)
        coopMatStore(sum, result, 0, M, gl_CooperativeMatrixLayoutColumnMajor);
    else
        coopMatStore(sum, result, 0, N, gl_CooperativeMatrixLayoutRowMajor);
}
