// Multi-head attention within spans. A warp does one head of one row: each lane scores one of the
// rows that it meets, and then the lanes share the columns of the weighted sum.

constexpr int MOST_COLUMNS = 128 / WARP;

// A warp's row and head, and the rows on the other side that belong to the same span.
struct Place {
    index_t row;
    int head, size, column, first, last;
    float scale;

    __device__ Place(const unsigned *own, const unsigned *other, int spans, int heads, int width) {
        row = warp_index() / heads;
        head = warp_index() % heads;
        size = width / heads;
        column = head * size;
        scale = rsqrtf(size);
        int span = find_start(own, 1, spans, (unsigned)row);
        first = other[span];
        last = other[span + 1];
    }

    __device__ float dot(const float *a, const float *b) const {
        float sum = 0;
#pragma unroll 4
        for (int index = column; index < column + size; index += 4) {
            float4 x = *(const float4 *)(a + index), y = *(const float4 *)(b + index);
            sum += x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w;
        }
        return sum;
    }

    // Adds up to a warp of rows from `start`, each times its lane's factor.
    __device__ void accumulate(float sums[MOST_COLUMNS], float factor, const float *rows, int stride, int start) const {
#pragma unroll 4
        for (int other = start; other < min(start + WARP, last); other++) {
            float shared = __shfl_sync(ALL_LANES, factor, other - start);
#pragma unroll
            for (int part = 0; part < MOST_COLUMNS; part++) {
                if (part * WARP + lane() < size) sums[part] += shared * rows[(index_t)other * stride + column + part * WARP + lane()];
            }
        }
    }

    __device__ void store(const float sums[MOST_COLUMNS], float factor, float *target) const {
#pragma unroll
        for (int part = 0; part < MOST_COLUMNS; part++) {
            if (part * WARP + lane() < size) target[column + part * WARP + lane()] = sums[part] * factor;
        }
    }
};

// `saved` has two numbers for each head of each query. The first is its scores' log-sum-exp.
#define ATTENTION_INPUTS                                                                      \
    const float *__restrict__ queries, const float *__restrict__ keys_values, float *saved, \
    const unsigned *query_starts, const unsigned *key_starts, int spans, int heads, int width

KERNEL attend(ATTENTION_INPUTS, float *context) {
    if (warp_index() >= (index_t)query_starts[spans] * heads) return;
    Place at(query_starts, key_starts, spans, heads, width);
    float top = -INFINITY, total = 0, sums[MOST_COLUMNS] = {};
    for (int start = at.first; start < at.last; start += WARP) {
        index_t key = start + lane();
        float score = key < at.last ? at.scale * at.dot(queries + at.row * width, keys_values + key * 2 * width) : -INFINITY;
        float new_top = fmaxf(top, warp_max(score)), shrink = __expf(top - new_top), power = __expf(score - new_top);
        top = new_top;
        total = total * shrink + warp_sum(power);
        for (float &sum : sums) sum *= shrink;
        at.accumulate(sums, power, keys_values + width, 2 * width, start);
    }
    at.store(sums, 1 / total, context + at.row * width);
    if (lane() == 0) saved[2 * warp_index()] = top + __logf(total);
}

// Also saves the second number: the gradient's product with the context.
KERNEL attend_back_queries(ATTENTION_INPUTS, const float *__restrict__ context, const float *__restrict__ gradient, float *grad_queries) {
    if (warp_index() >= (index_t)query_starts[spans] * heads) return;
    Place at(query_starts, key_starts, spans, heads, width);
    gradient += at.row * width;
    float expected = at.dot(gradient, context + at.row * width), normaliser = saved[2 * warp_index()], sums[MOST_COLUMNS] = {};
    for (int start = at.first; start < at.last; start += WARP) {
        float grad_score = 0;
        if (start + lane() < at.last) {
            const float *key = keys_values + (index_t)(start + lane()) * 2 * width;
            grad_score = __expf(at.scale * at.dot(queries + at.row * width, key) - normaliser) * (at.dot(gradient, key + width) - expected);
        }
        at.accumulate(sums, grad_score, keys_values, 2 * width, start);
    }
    at.store(sums, at.scale, grad_queries + at.row * width);
    if (lane() == 0) saved[2 * warp_index() + 1] = expected;
}

KERNEL attend_back_keys(ATTENTION_INPUTS, const float *__restrict__ gradient, float *grad_keys_values) {
    if (warp_index() >= (index_t)key_starts[spans] * heads) return;
    Place at(key_starts, query_starts, spans, heads, width);
    const float *key = keys_values + at.row * 2 * width;
    float grad_key[MOST_COLUMNS] = {}, grad_value[MOST_COLUMNS] = {};
    for (int start = at.first; start < at.last; start += WARP) {
        index_t query = start + lane();
        float probability = 0, grad_score = 0;
        if (query < at.last) {
            const float *grad_query = saved + 2 * (query * heads + at.head);
            probability = __expf(at.scale * at.dot(queries + query * width, key) - grad_query[0]);
            grad_score = probability * (at.dot(gradient + query * width, key + width) - grad_query[1]);
        }
        at.accumulate(grad_key, grad_score, queries, width, start);
        at.accumulate(grad_value, probability, gradient, width, start);
    }
    at.store(grad_key, at.scale, grad_keys_values + at.row * 2 * width);
    at.store(grad_value, 1, grad_keys_values + at.row * 2 * width + width);
}
