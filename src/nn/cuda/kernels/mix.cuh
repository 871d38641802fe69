// Weighted sums of rows. `mix` holds each row's end, then every term's source, then its factor.

#define FOR_EACH_TERM(term, row) for (unsigned term = (row) ? mix[(row) - 1] : 0; term < mix[row]; term++)

KERNEL gather(const float *__restrict__ x, float *mixed, const unsigned *__restrict__ mix, int rows, int terms, int width) {
    FOR_EACH(index, (index_t)rows * width) {
        float sum = 0;
        FOR_EACH_TERM(term, index / width) {
            sum += __uint_as_float(mix[rows + terms + term]) * x[(index_t)mix[rows + term] * width + index % width];
        }
        mixed[index] = sum;
    }
}

KERNEL scatter(float *grad_x, const float *__restrict__ gradient, const unsigned *__restrict__ mix, int rows, int terms, int width) {
    FOR_EACH(index, (index_t)rows * width) {
        FOR_EACH_TERM(term, index / width) {
            atomicAdd(&grad_x[(index_t)mix[rows + term] * width + index % width], __uint_as_float(mix[rows + terms + term]) * gradient[index]);
        }
    }
}

KERNEL add(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ sum, index_t count) {
#pragma unroll 4
    FOR_EACH(index, count) sum[index] = a[index] + b[index];
}
