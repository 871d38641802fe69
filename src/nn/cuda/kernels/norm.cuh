// Dropout, a residual connection and layer normalisation. A warp does a row.

// What an element is multiplied by. The hash is the CPU's, so both drop the same elements.
__device__ float dropout(index_t index, float rate, unsigned seed) {
    unsigned hash = ((unsigned)index + seed) * 0x9e3779b1u;
    hash = (hash ^ (hash >> 15)) * 0x85ebca6bu;
    return hash >> 16 < (unsigned)(rate * 65536) ? 0 : 1 / (1 - rate);
}

// `residual` may be null, and so may `standardised`, which is followed by a precision for each row.
KERNEL normalise(const float *__restrict__ x, const float *__restrict__ residual, const float *__restrict__ scale,
                 const float *__restrict__ shift, float *__restrict__ result, float *__restrict__ standardised,
                 int rows, int width, float epsilon, float rate, unsigned seed) {
    index_t row = warp_index(), start = row * width, end = start + width;
    if (row >= rows) return;
    float sum = 0, squares = 0;
#pragma unroll 8
    for (index_t index = start + lane(); index < end; index += WARP) {
        sum += result[index] = x[index] * dropout(index, rate, seed) + (residual ? residual[index] : 0);
    }
    float mean = warp_sum(sum) / width;
#pragma unroll 8
    for (index_t index = start + lane(); index < end; index += WARP) squares += (result[index] - mean) * (result[index] - mean);
    float precision = rsqrtf(warp_sum(squares) / width + epsilon);
#pragma unroll 8
    for (index_t index = start + lane(); index < end; index += WARP) {
        float value = (result[index] - mean) * precision;
        if (standardised) standardised[index] = value;
        result[index] = value * scale[index - start] + shift[index - start];
    }
    if (standardised && lane() == 0) standardised[(index_t)rows * width + row] = precision;
}

KERNEL normalise_back(const float *__restrict__ gradient, const float *__restrict__ standardised, const float *__restrict__ scale,
                      float *__restrict__ grad_x, float *__restrict__ grad_residual, int rows, int width, float rate, unsigned seed) {
    index_t row = warp_index(), start = row * width, end = start + width;
    if (row >= rows) return;
    float mean = 0, along = 0, precision = standardised[(index_t)rows * width + row];
#pragma unroll 8
    for (index_t index = start + lane(); index < end; index += WARP) {
        float scaled = gradient[index] * scale[index - start];
        mean += scaled;
        along += scaled * standardised[index];
    }
    mean = warp_sum(mean) / width;
    along = warp_sum(along) / width;
#pragma unroll 8
    for (index_t index = start + lane(); index < end; index += WARP) {
        float value = precision * (gradient[index] * scale[index - start] - mean - along * standardised[index]);
        grad_residual[index] = value;
        grad_x[index] = value * dropout(index, rate, seed);
    }
}

WIDE_KERNEL normalise_back_weights(const float *__restrict__ gradient, const float *__restrict__ standardised,
                              float *grad_scale, float *grad_shift, int rows, int width) {
    float scale = 0, shift = 0;
    if (tile_column() < width) {
#pragma unroll 4
        for (int row = tile_row(); row < rows; row += TILE_ROWS) {
            index_t index = (index_t)row * width + tile_column();
            scale += gradient[index] * standardised[index];
            shift += gradient[index];
        }
    }
    store_column_sum(scale, grad_scale, width);
    store_column_sum(shift, grad_shift, width);
}
