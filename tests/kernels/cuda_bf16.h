// As much of CUDA as the kernels use, on the CPU, with a thread for each lane.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>

#define __global__
#define __device__ inline
#define __shared__ static
#define __launch_bounds__(threads)
#define __expf expf
#define __logf logf

using std::min;

struct Dimension { unsigned x; };
inline Dimension gridDim, blockDim;
inline thread_local Dimension blockIdx, threadIdx;

struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline void atomicAdd(float *sum, float value) { std::atomic_ref(*sum).fetch_add(value, std::memory_order_relaxed); }

struct __nv_bfloat16 {
    uint16_t bits;

    // Rounds to the nearest, and a tie to the even one.
    __nv_bfloat16(float value) {
        unsigned wide = std::bit_cast<unsigned>(value);
        bits = (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
    }

    operator float() const { return __uint_as_float(unsigned{bits} << 16); }
};

struct Warp {
    pthread_barrier_t barrier;
    // Shuffles take the two in turn, so that a fast lane cannot overwrite what a slow one has yet to read.
    float offered[2][32];
};

inline pthread_barrier_t block_barrier;
inline Warp warps[32];
inline thread_local float *block_memory;

inline float *dynamic_shared() { return block_memory; }
inline void __syncthreads() { pthread_barrier_wait(&block_barrier); }
inline void __syncwarp() { pthread_barrier_wait(&warps[threadIdx.x / 32].barrier); }

inline float __shfl_sync(unsigned, float value, int source) {
    static thread_local int turn;
    float *offered = warps[threadIdx.x / 32].offered[turn ^= 1];
    offered[threadIdx.x % 32] = value;
    __syncwarp();
    return offered[source];
}

inline float __shfl_xor_sync(unsigned mask, float value, int distance) {
    return __shfl_sync(mask, value, (threadIdx.x % 32) ^ distance);
}
