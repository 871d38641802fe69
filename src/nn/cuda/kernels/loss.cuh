// Cross-entropy, with its gradient. A warp does one softmax.

struct SoftmaxTarget {
    unsigned options[2], right[2];
    float weight;
};

// Adds `weight` times the softmax of a range to its gradient, and returns that of its log-sum-exp.
__device__ float add_softmax(const float *logits, float *gradient, const unsigned range[2], float weight) {
    float top = -INFINITY, total = 0;
    for (unsigned index = range[0] + lane(); index < range[1]; index += WARP) top = fmaxf(top, logits[index]);
    top = warp_max(top);
    for (unsigned index = range[0] + lane(); index < range[1]; index += WARP) total += expf(logits[index] - top);
    total = warp_sum(total);
    for (unsigned index = range[0] + lane(); index < range[1]; index += WARP) gradient[index] += weight * expf(logits[index] - top) / total;
    __syncwarp();
    return weight * (top + logf(total));
}

KERNEL cross_entropy(const float *logits, float *gradient, float *loss, const unsigned *targets, int count) {
    if (warp_index() >= count) return;
    SoftmaxTarget target = ((const SoftmaxTarget *)targets)[warp_index()];
    float all = add_softmax(logits, gradient, target.options, target.weight);
    float right = add_softmax(logits, gradient, target.right, -target.weight);
    if (lane() == 0) atomicAdd(loss, all + right);
}
