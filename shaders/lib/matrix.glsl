// Square cooperative matrices of the size that the device has, with F16 operands and F32 sums.
layout(constant_id = 15) const uint SIDE = 16;

#define Left coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor

// Shared tiles are arrays of octets: eight halves in a uvec4.
const uint SIDE_OCTETS = SIDE / 8;

// Makes a subgroup's writes to shared memory visible to itself.
void team_barrier()
{
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}
