// What surrounds the matrix products, which cuBLAS does.

KERNEL narrow(const float *__restrict__ x, bf16 *__restrict__ narrowed, index_t count) {
#pragma unroll 4
    FOR_EACH(index, count) narrowed[index] = x[index];
}

// Adds the bias and applies GELU if asked, with its slopes unless that pointer is null.
KERNEL activate(float *values, const float *__restrict__ bias, float *slopes, index_t count, int width, int gelu) {
    FOR_EACH(index, count) {
        float x = values[index] + bias[index % width];
        float below = gelu ? 0.5f * (1 + erff(x * 0.70710678f)) : 1;
        values[index] = x * below;
        if (slopes) slopes[index] = below + x * 0.39894228f * __expf(-0.5f * x * x);
    }
}

// Takes a gradient back through the activation, rounds it to bf16, and sums it for the bias.
WIDE_KERNEL activate_back(const float *__restrict__ gradient, const float *__restrict__ slopes, bf16 *__restrict__ narrowed,
                     float *grad_bias, int rows, int width) {
    float sum = 0;
    if (tile_column() < width) {
#pragma unroll 4
        for (int row = tile_row(); row < rows; row += TILE_ROWS) {
            index_t index = (index_t)row * width + tile_column();
            float value = gradient[index] * (slopes ? slopes[index] : 1);
            narrowed[index] = value;
            sum += value;
        }
    }
    store_column_sum(sum, grad_bias, width);
}
