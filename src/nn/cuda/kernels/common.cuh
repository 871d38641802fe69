#include <cuda_bf16.h>

// The threads in a block, as `launch.rs` starts them. The bounds keep a kernel within its registers.
constexpr int THREADS = 256, MOST_THREADS = 1024;
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define WIDE_KERNEL extern "C" __global__ void __launch_bounds__(MOST_THREADS)

using bf16 = __nv_bfloat16;
using index_t = long long;

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

// A loop in which the whole grid shares `count` elements.
#define FOR_EACH(index, count) \
    for (index_t index = blockIdx.x * (index_t)blockDim.x + threadIdx.x; index < (count); index += gridDim.x * (index_t)blockDim.x)

#ifdef __CUDACC__
__device__ float *dynamic_shared() {
    extern __shared__ float shared[];
    return shared;
}
#endif

__device__ int lane() { return threadIdx.x % WARP; }

__device__ index_t warp_index() { return (blockIdx.x * (index_t)blockDim.x + threadIdx.x) / WARP; }

__device__ float warp_sum(float value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

__device__ float warp_max(float value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

// The last of `count` ascending starts, `stride` apart, that is at most `position`.
template <typename T> __device__ int find_start(const T *starts, int stride, int count, T position) {
    int low = 0, high = count;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (starts[middle * stride] <= position) low = middle; else high = middle;
    }
    return low;
}

// Sums over rows: a block takes TILE_COLUMNS columns, and divides the rows among TILE_ROWS threads.
constexpr int TILE_COLUMNS = 16, TILE_ROWS = MOST_THREADS / TILE_COLUMNS;

__device__ int tile_column() { return blockIdx.x * TILE_COLUMNS + threadIdx.x % TILE_COLUMNS; }

__device__ int tile_row() { return threadIdx.x / TILE_COLUMNS; }

__device__ void store_column_sum(float part, float *sums, int width) {
    __shared__ float parts[TILE_ROWS * TILE_COLUMNS];
    parts[threadIdx.x] = part;
    __syncthreads();
    if (tile_row() == 0 && tile_column() < width) {
        float sum = 0;
        for (int row = 0; row < TILE_ROWS; row++) sum += parts[row * TILE_COLUMNS + threadIdx.x];
        sums[tile_column()] = sum;
    }
    __syncthreads();
}
