// The optimizer step for all weights at once. A block does one chunk of one weight.

struct Update {
    index_t first_chunk, count;
    float *weight, *gradient, *mean, *variance;
    float decay;
};

// This block's weight, and where its chunk starts and ends.
__device__ Update find_chunk(const Update *updates, int count, int chunk, index_t &start, index_t &end) {
    Update update = updates[find_start(&updates->first_chunk, sizeof(Update) / sizeof(index_t), count, (index_t)blockIdx.x)];
    start = (blockIdx.x - update.first_chunk) * chunk;
    end = min(start + chunk, update.count);
    return update;
}

KERNEL squared_norm(const Update *updates, int count, int chunk, float *total) {
    index_t start, end;
    const float *gradient = find_chunk(updates, count, chunk, start, end).gradient;
    float sum = 0;
#pragma unroll 8
    for (index_t index = start + threadIdx.x; index < end; index += blockDim.x) sum += gradient[index] * gradient[index];
    sum = warp_sum(sum);
    if (lane() == 0 && sum != 0) atomicAdd(total, sum);
}

KERNEL adamw(const Update *updates, int count, int chunk, const float *total, float rate, float max_norm,
             float mean_beta, float variance_beta, float mean_correction, float variance_correction, float epsilon) {
    index_t start, end;
    Update update = find_chunk(updates, count, chunk, start, end);
    float clip = fminf(1, max_norm / (sqrtf(*total) + 1e-6f));
    for (index_t index = start + threadIdx.x; index < end; index += blockDim.x) {
        float gradient = update.gradient[index] * clip, weight = update.weight[index];
        float mean = gradient + mean_beta * (update.mean[index] - gradient);
        float variance = gradient * gradient + variance_beta * (update.variance[index] - gradient * gradient);
        update.mean[index] = mean;
        update.variance[index] = variance;
        float direction = mean * mean_correction / (sqrtf(variance * variance_correction) + epsilon);
        update.weight[index] = weight - rate * (direction + update.decay * weight);
    }
}
