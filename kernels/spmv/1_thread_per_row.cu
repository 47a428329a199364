// A thread takes a row.

__global__ void spmv_thread_per_row(float* __restrict__ y, const int* __restrict__ offsets,
                                    const int* __restrict__ columns, const float* __restrict__ values,
                                    const float* __restrict__ x, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int i = offsets[row]; i < offsets[row + 1]; ++i) sum += values[i] * x[columns[i]];
  y[row] = sum;
}
